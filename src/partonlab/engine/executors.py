"""Where the work runs: this process and a pool for figures, or a dask cluster."""

import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from partonlab.engine.scheduling import InlineExecutor, Workers
from partonlab.errors import InputError

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 20
# Figures that may wait for each process of the pool, which then stays busy while this one computes.
_DRAWINGS_PER_JOB = 16


def _follow_parent() -> None:
    """A pool's worker leaves interrupts to its parent, and does not outlive it even if that is killed."""
    import multiprocessing

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def wait() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def local_workers(jobs: int, before_forking: Callable[[], object]) -> Iterator[Workers]:
    """Tasks stay in this process, where they share the parsed grids."""
    if jobs == 1:
        yield Workers(InlineExecutor(), InlineExecutor())
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    before_forking()
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    pool = ProcessPoolExecutor(jobs, context, _follow_parent)
    try:
        with warnings.catch_warnings():
            # The only other threads yet are those of BLAS, which prepares for forks.
            warnings.filterwarnings("ignore", ".*use of fork.*", DeprecationWarning)
            pool.submit(int)  # any call starts the processes
        yield Workers(InlineExecutor(), pool, drawing_slots=_DRAWINGS_PER_JOB * jobs)
    except BrokenProcessPool:
        raise InputError("A process that was drawing figures was killed, perhaps for lack of memory.") from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def dask_workers(scheduler: str | None, jobs: int) -> Iterator[Workers]:
    """The cluster of that scheduler, or else a new one that only this machine can reach."""
    from distributed import Client, KilledWorker, LocalCluster

    with ExitStack() as stack, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        address = scheduler or stack.enter_context(
            LocalCluster(
                n_workers=jobs,
                threads_per_worker=1,
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                worker_dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.ERROR,
            )
        )
        try:
            client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a dask scheduler at {scheduler}: {error}") from None
        threads = sum(client.nthreads().values())
        if threads == 0:
            logging.getLogger(__name__).info("The scheduler has no workers yet; waiting for some")
        slots = 2 * max(threads, jobs)  # one task running and one on its way, for each thread
        executor = client.get_executor(pure=False)
        try:
            yield Workers(executor, executor, slots, 2 * slots)
        except KilledWorker:
            raise InputError("One task killed several dask workers in turn, perhaps for lack of memory.") from None
