"""Spreads tiles over Dask's workers, a few at a time, so that memory does not grow with the cube."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import dask
from distributed import Client, KilledWorker, LocalCluster, as_completed

from reflectornn.arrays import Array
from reflectornn.errors import InputError
from reflectornn.maps.cube import Tile
from reflectornn.maps.fields import WORKERS_DIED, Fields, blank, fail
from reflectornn.maps.tiles import Plan, solve_tile
from reflectornn.workers import core_count

TILES_A_THREAD = 2
CONNECT_SECONDS, WATCH_SECONDS = 10, 2
SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "1 GB",
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    # By default its workers return freed memory at once, and each fit must ask for it again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**27,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**25,
}


@contextmanager
def connected(scheduler: str | None, workers: int | None) -> Iterator[Any]:
    """Yield a client of that scheduler, or else of new processes that only this computer can reach."""
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(SETTINGS))
        place = scheduler or stack.enter_context(_local_cluster(workers or core_count()))
        try:
            client = stack.enter_context(Client(place, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {scheduler}: {error}.") from None
        if scheduler:
            watcher = threading.Thread(target=_watch, args=(client, done := threading.Event()), daemon=True)
            watcher.start()
            stack.callback(done.set)
        yield client


def _watch(client: Any, done: threading.Event) -> None:
    """Warn while there are no workers. They may be in a cluster's queue, or start once there are tasks."""
    had_workers = True
    with suppress(Exception):  # a lost scheduler is reported where the tiles are awaited
        while not done.is_set():
            if not (has_workers := bool(client.nthreads())) and had_workers:
                address = client.scheduler.address
                logging.getLogger("reflectornn").warning(
                    f"The scheduler has no workers, so the map is waiting. Start one: dask worker {address}"
                )
            had_workers = has_workers
            done.wait(WATCH_SECONDS)


def _local_cluster(workers: int) -> Any:
    try:
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        )
    except RuntimeError:
        raise InputError(
            "The workers could not start. In a script, call retrieve_map under if __name__ == '__main__':"
        ) from None


def solved(
    client: Any, plan: Plan, tiles: Iterable[Tile], read: Callable[[Tile], Array]
) -> Iterator[tuple[Tile, Fields]]:
    """The spectra travel with each task: workers need no files, and a lost task can be redone."""
    shared, waiting = client.submit(_unchanged, plan, pure=False), iter(tiles)
    running = as_completed(loop=client.loop)
    places: dict[str, tuple[Tile, tuple[int, ...]]] = {}

    def refill() -> None:
        while len(places) < TILES_A_THREAD * max(sum(client.nthreads().values()), 1) and (
            tile := next(waiting, None)
        ):
            future = client.submit(solve_tile, shared, spectra := read(tile), pure=False)
            places[future.key] = tile, spectra.shape
            running.add(future)

    refill()
    for future in running:
        tile, shape = places.pop(future.key)
        try:
            fields = future.result()
        except KilledWorker:
            fail(fields := blank(shape, plan.fields), (), WORKERS_DIED)
        except Exception as error:
            raise InputError(
                f"The cluster failed: {error!r}. Its scheduler and workers need this version of reflectornn. "
                "The same command goes on from here."
            ) from None
        refill()
        yield tile, fields


def _unchanged(plan: Plan) -> Plan:
    return plan
