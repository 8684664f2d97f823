import os
import threading
from itertools import count

import pytest
from pyarrow import fs

SECRET = "hunter2/s3cr3t+key"


class S3:
    """moto's S3 server at a loopback address, with a bucket named lake."""

    def __init__(self):
        server = pytest.importorskip("moto.server")
        from werkzeug.serving import make_server

        self._application = server.DomainDispatcherApplication(server.create_backend_app)
        self.log = []
        """The method, size of range and path of each request."""
        self.before = None
        """Called with each entry of the log. It may return a status, or one with an error code."""
        self.rewrite = None
        """Called with each request's WSGI environment, which it may change."""
        self._http = make_server("127.0.0.1", 0, self._answer, threaded=True)
        threading.Thread(target=self._http.serve_forever, daemon=True).start()
        self.endpoint, self._prefixes = f"http://127.0.0.1:{self._http.server_port}", count()
        self.options = {"key": "AKIDKEY", "secret": SECRET, "endpoint_url": self.endpoint}
        self.options["region"] = "us-east-1"
        self.filesystem = fs.S3FileSystem(
            access_key="AKIDKEY",
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=self.endpoint,
            allow_bucket_creation=True,
        )
        self.filesystem.create_dir("lake")

    def _answer(self, environ, start_response):
        first, _, last = environ.get("HTTP_RANGE", "bytes=1-0")[6:].partition("-")
        request = environ["REQUEST_METHOD"], int(last) + 1 - int(first), environ["PATH_INFO"]
        self.log.append(request)
        if self.before and (answer := self.before(*request)):
            status, code = answer if isinstance(answer, tuple) else (answer, None)
            error = f"<Error><Code>{code}</Code><Message>No.</Message></Error>".encode()
            body = error if code and request[0] != "HEAD" else b""
            start_response(status, [("Content-Length", str(len(body)))])
            return [body]
        if self.rewrite:
            self.rewrite(environ)
        return self._application(environ, start_response)

    def put(self, path, content):
        with self.filesystem.open_output_stream(path, compression=None) as sink:
            sink.write(content)

    def upload(self, folder):
        """Returns the URL of the copy."""
        prefix = f"lake/{next(self._prefixes)}/{folder.name}"
        for path in filter(os.path.isfile, folder.rglob("*")):
            self.put(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())
        return f"s3://{prefix}"

    def stop(self):
        self._http.shutdown()
        self._http.server_close()
