"""Spreads independent jobs over the processor's cores.

It uses the standard pool, since joblib's workers outlive a killed parent and keep an old working folder.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

MOST_WORKERS = 12  # each takes about 0.3 GB


def core_count() -> int:
    return os.process_cpu_count() or 1


def in_parallel[Answer](
    work: Callable[..., Answer], jobs: Sequence[tuple[Any, ...]], most: int = MOST_WORKERS
) -> Iterator[Answer]:
    """Yield `work(*job)` for each job, in order. `work` must be importable, as the workers start afresh."""
    workers = min(len(jobs), core_count(), most)
    if workers < 2:
        yield from (work(*job) for job in jobs)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), end_with_parent)
    try:
        yield from pool.map(work, *zip(*jobs, strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def end_with_parent() -> None:
    """End this process when its parent ends, so that it cannot write into a run that resumes the work."""
    parent = multiprocessing.parent_process()
    assert parent is not None

    def watch() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
