"""Building in parts on the workers of a dask.distributed cluster."""

import dataclasses
import importlib
import time
import uuid
from collections.abc import Mapping
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import distributed

from . import _arrays, _flags, _progress, _running
from ._building import BuildReport
from ._volume import Volume

_POLL_SECONDS = 0.1


@dataclasses.dataclass(frozen=True)
class _Job:
    source: bytes
    """Pickled, since dask would compute an array that is an argument of a task."""
    flags: Mapping[str, Any]
    fingerprint: int
    is_persisted: bool


def build_in_parts(
    client: Any, source: _running.Source, flags: Mapping[str, Any], progress: _progress.Progress
) -> BuildReport:
    """Gives each of the cluster's threads a part. dask runs a part again if its worker dies."""
    _flags.words("build", flags)
    client.wait_for_workers(1)
    count = sum(client.nthreads().values())
    job = _Job(
        source=cloudpickle.dumps(_flags.locations(source) if _flags.is_paths(source) else source),
        flags=flags,
        # dask's own token stays the same when the file behind an array changes.
        fingerprint=uuid.uuid4().int,
        is_persisted=bool(distributed.futures_of(source)),  # type: ignore[no-untyped-call]
    )
    if job.is_persisted:
        # Else a part and dask's own thread may import the array's package at once, which Python refuses as a deadlock.
        client.run(_import, type(source).__module__)
    parts = [client.submit(_build, job, {"part": (part + 1, count)}, pure=False) for part in range(count)]
    merge = client.submit(_build, job, {"merge": count}, parts, pure=False)
    watcher = _progress.watcher(progress)
    started = time.monotonic()
    try:
        while not merge.done():
            if watcher:
                watcher("building", sum(part.done() for part in parts), count + 1, time.monotonic() - started)
            time.sleep(_POLL_SECONDS)
        report: BuildReport = merge.result()
    finally:
        client.cancel([*parts, merge])
    if watcher:
        watcher("building", count + 1, count + 1, time.monotonic() - started)
    return report


def _import(module: str) -> None:
    importlib.import_module(module)


def _build(job: _Job, task: Mapping[str, Any], _after: object = None) -> BuildReport:
    worker = distributed.get_worker()
    key = worker.get_current_task()

    def stop_if_cancelled(_done: int, _total: int) -> None:
        if worker.state.tasks[key].state == "cancelled":
            raise InterruptedError("the build was cancelled")

    source = cloudpickle.loads(job.source)
    if not isinstance(source, Volume) and not _flags.is_paths(source):
        arrays = _arrays.describe(source, _compute_on_cluster if job.is_persisted else _compute_here)
        source = dataclasses.replace(arrays, fingerprint=job.fingerprint)
    flags = {"threads": 1, **job.flags, **task}
    if flags["memory"] is None and worker.memory_manager.memory_limit:
        # dask pauses a worker at 80% of its limit, and the source's own chunks need room too.
        flags["memory"] = worker.memory_manager.memory_limit // 2 // worker.state.nthreads
    return BuildReport(*_running.run("build", source, flags, stop_if_cancelled).built)


def _compute_here(piece: Any) -> Any:
    return piece.compute(scheduler="synchronous")


def _compute_on_cluster(piece: Any) -> Any:
    with distributed.worker_client() as client:
        return client.compute(piece).result()
