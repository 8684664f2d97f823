"""A real PostgreSQL server on loopback, in a temporary folder. A process starts at most one."""

import atexit
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import adbc_driver_manager
import adbc_driver_postgresql
import pyarrow as pa

PASSWORD = "s3cret-of-the-server"
MISSING = "PostgreSQL is not installed: put its initdb on PATH, or run `apt install postgresql`"
_PATIENCE_SECONDS = 120


def programs():
    """The folder of the server's programs, or None. Debian keeps it off PATH."""
    found = [
        shutil.which("initdb"),
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))[::-1],
    ]
    return next((Path(initdb).resolve().parent for initdb in found if initdb), None)


class Postgres:
    def __init__(self, folder, **settings):
        """Makes a cluster in `folder` unless it has one."""
        self.folder, data = Path(folder), Path(folder, "data")
        # The server refuses to run as root.
        owner = {"user": "nobody", "extra_groups": []} if os.getuid() == 0 else {}
        if owner:
            shutil.chown(folder, "nobody")
        if not data.exists():
            Path(folder, "password").write_text(PASSWORD)
            options = ["--no-sync", "--auth=password", "--pwfile=password", "--username=owner"]
            command = [programs() / "initdb", *options, "--encoding=UTF8", "--locale=C", data]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **owner)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "fsync": "off",
            "autovacuum": "off",
            **settings,
        }
        command = [
            programs() / "postgres",
            "-D",
            data,
            *(f"--{k}={v}" for k, v in settings.items()),
        ]
        with open(self.folder / "log", "w") as log:
            self._process = subprocess.Popen(command, cwd=folder, stderr=log, **owner)
        self._database = self._wait()

    def url(self, user="owner", password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/postgres"

    @contextmanager
    def session(self):
        """A function that runs SQL on one connection. It returns the rows of a SELECT."""

        def run(sql):
            with adbc_driver_manager.AdbcStatement(connection) as statement:
                statement.set_sql_query(sql)
                if not sql.lstrip().upper().startswith("SELECT"):
                    return statement.execute_update()
                table = pa.RecordBatchReader.from_stream(statement.execute_query()[0]).read_all()
            return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

        with closing(adbc_driver_manager.AdbcConnection(self._database)) as connection:
            yield run

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def _wait(self):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                return adbc_driver_postgresql.connect(self.url())
            except adbc_driver_manager.Error:
                time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"PostgreSQL did not start: {(self.folder / 'log').read_text()}")


@cache
def shared_server():
    folder = tempfile.mkdtemp(prefix="dataspot-postgres-")
    atexit.register(shutil.rmtree, folder)
    server = Postgres(folder)
    atexit.register(server.stop)
    return server
