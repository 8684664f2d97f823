"""Choosing a scheduler, and finding out early whether a cluster can do the work."""

from __future__ import annotations

import os
import pkgutil
import re
import sys
from contextlib import ExitStack, suppress
from typing import Any

from dataspot.engine.schedulers import LOCAL_SCHEDULERS, LocalScheduler, Scheduler
from dataspot.errors import ConfigError, suggest
from dataspot.libraries import is_from
from dataspot.options import period
from dataspot.version import __version__

PATIENCE = "DATASPOT_CLUSTER_TIMEOUT"
_ADDRESS = re.compile(r"(tcp|tls|wss?|ucxx?|inproc|gateway)://\S+|[\w.\[\]:-]+:\d{1,5}")
_FORMS = "Give threads, processes, sync, or a Dask scheduler's address, such as tcp://host:8786."


def open_scheduler(choice: Any) -> Scheduler:
    """`choice` is a name, an address, a client, a cluster, or None for the ambient client."""
    if choice is None:
        choice = _ambient_client() or "threads"
    if isinstance(choice, str) and choice in LOCAL_SCHEDULERS:
        return LocalScheduler(choice)
    if isinstance(choice, str) and not _ADDRESS.fullmatch(choice):
        close = suggest(choice, LOCAL_SCHEDULERS, "schedulers")
        hint = close if close.startswith("Did") else _FORMS
        raise ConfigError(f"there is no scheduler {choice!r}", hint=hint)
    return _open_cluster(choice)


def _ambient_client() -> Any:
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    with suppress(ValueError):
        distributed.get_worker()
        return None  # A task that waits for tasks could be holding the thread that they need.
    with suppress(ValueError):
        return distributed.Client.current()
    return None


def _open_cluster(choice: Any) -> Scheduler:
    from dataspot.engine.cluster import ClusterScheduler

    try:
        patience = period(os.environ.get(PATIENCE) or "10s").total_seconds()
    except ValueError as error:
        raise ConfigError(str(error), PATIENCE) from None
    with ExitStack() as cleanup:
        borrowed = is_from("distributed", choice, "Client")
        client = choice if borrowed else _connect(choice, patience)
        if not borrowed:
            cleanup.callback(client.close, timeout=2)
        if client.asynchronous or client.status != "running":
            state = "asynchronous" if client.asynchronous else client.status
            raise ConfigError(f"the Dask client is {state}", hint="Pass an open, blocking client.")
        _require_workers(client, patience)
        _require_dataspot(client)
        return ClusterScheduler(client, patience, cleanup.pop_all())


def _connect(target: Any, patience: float) -> Any:
    from distributed import Client

    address = getattr(target, "scheduler_address", target)
    if not isinstance(address, str):
        raise ConfigError(f"a {type(target).__name__} is no scheduler", hint=_FORMS)
    try:
        return Client(target, timeout=patience, set_as_default=False, name="dataspot")
    except Exception as error:
        reason = " ".join(str(error).split())[:200]
        if isinstance(error, OSError):
            reason = f"no answer within {patience:g} s"
        hint = "Check that it runs, and that the port is the scheduler's, not the dashboard's."
        raise ConfigError(f"cannot reach the Dask scheduler: {reason}", address, hint) from None


def _require_workers(client: Any, patience: float) -> None:
    # A waiting task is what makes an adaptive cluster start its first worker.
    demand = None if client.nthreads() else client.submit(int, pure=False)
    try:
        client.wait_for_workers(1, timeout=patience)
    except TimeoutError:
        raise ConfigError(
            f"the cluster has no workers after {patience:g} s",
            client.scheduler.address,
            f"Start some, or wait longer with {PATIENCE}=5m.",
        ) from None
    finally:
        if demand is not None:
            demand.release()


def _require_dataspot(client: Any) -> None:
    """Asks through the standard library, since a task of ours could not even be unpickled."""
    ask = (pkgutil.resolve_name, "dataspot.version:__version__")
    answers = client.run(*ask, on_error="return")
    found = {f"worker {address}": answer for address, answer in answers.items()}
    try:
        found["the scheduler"] = client.run_on_scheduler(*ask)
    except ImportError as error:
        found["the scheduler"] = error
    for machine, version in found.items():
        # An OSError comes from a worker that has just left the cluster.
        if version != __version__ and not isinstance(version, OSError):
            has = f"dataspot {version}" if isinstance(version, str) else "no dataspot"
            hint = f"Install dataspot {__version__} on the scheduler and on every worker."
            raise ConfigError(f"{machine} has {has}", client.scheduler.address, hint)
