"""Running the tasks: one scheduler for this process, a pool that draws figures, and a dask cluster."""

import heapq
import logging
import os
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from partonlab.engine.graph import Graph, Task
from partonlab.errors import InputError, located

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 20
# Figures that may wait for each process of the pool, which then stays busy while this one computes.
_DRAWINGS_PER_JOB = 16


class InlineExecutor(Executor):
    """Runs each call at once, in this process."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """A future that is done already."""
        future: Future[Any] = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


@dataclass(frozen=True)
class Workers:
    """Tasks and drawings may go to different executors. Few are handed over at a time, which bounds memory."""

    tasks: Executor
    drawings: Executor
    task_slots: int = 1
    drawing_slots: int = 1


@dataclass(frozen=True)
class Drawing:
    """A figure to draw: `call` runs on a worker, and `deliver` gets its result in this process."""

    call: Callable[[], Any]
    deliver: Callable[[Any], None]


def filled(value: Any, results: dict[Task, Any]) -> Any:
    """An argument with each task in it replaced by its result."""
    if isinstance(value, Task):
        return results[value]
    return [filled(item, results) for item in value] if type(value) is list else value


class _Agenda:
    """Which tasks can start, and the results that some task still needs."""

    def __init__(self, graph: Graph) -> None:
        self._nodes = {task: graph.dag[task] for task in graph.tasks.values()}
        self._missing_inputs = {task: len(node.inputs) for task, node in self._nodes.items()}
        self._readers_left = {task: len(node.outputs) for task, node in self._nodes.items()}
        self._results: dict[Task, Any] = {}
        # A heap, so that the task that comes first in the runcard starts first.
        self.ready = sorted((task.order, task) for task, count in self._missing_inputs.items() if count == 0)

    def start_next(self) -> tuple[Task, dict[str, Any]]:
        """The first task that is ready, and its arguments. Results that only it still needed are let go."""
        _, task = heapq.heappop(self.ready)
        arguments = {name: filled(value, self._results) for name, value in task.arguments.items()}
        for node in self._nodes[task].inputs:
            self._readers_left[node.value] -= 1
            if self._readers_left[node.value] == 0:
                del self._results[node.value]
        return task, arguments

    def finish(self, task: Task, result: Any) -> None:
        """Keep the result for the tasks that need it, and make ready those that lacked only this one."""
        if self._readers_left[task] > 0:
            self._results[task] = result
        for node in self._nodes[task].outputs:
            self._missing_inputs[node.value] -= 1
            if self._missing_inputs[node.value] == 0:
                heapq.heappush(self.ready, (node.value.order, node.value))


def _report_nothing(step: Task | str, done: int, total: int) -> None:
    """For runs that show no progress."""


def execute(
    graph: Graph,
    workers: Workers,
    call: Callable[[Callable[..., Any], dict[str, Any]], Any],
    finished: Callable[[Task, Any], Iterable[Drawing]],
    report_progress: Callable[[Task | str, int, int], None] = _report_nothing,
    known: Mapping[Task, Any] | None = None,
) -> None:
    """Run each task as `call(function, arguments)`, in the order of the runcard as far as the workers allow.

    `finished` gets each result, and answers with the figures to draw. A result is kept only while a task needs it.
    A task whose result is `known` is not run.
    """
    agenda = _Agenda(graph)
    to_draw: deque[Drawing] = deque()
    computing: dict[Future[Any], Task] = {}
    drawing: dict[Future[Any], Drawing] = {}
    done = 0
    total = len(graph.tasks)
    try:
        while agenda.ready or to_draw or computing or drawing:
            while to_draw and len(drawing) < workers.drawing_slots:
                job = to_draw.popleft()
                drawing[workers.drawings.submit(job.call)] = job
            # No task starts while figures wait, so that they cannot pile up in memory.
            while agenda.ready and not to_draw and len(computing) < workers.task_slots:
                task, arguments = agenda.start_next()
                report_progress(task, done, total)
                if known and task in known:
                    computing[InlineExecutor().submit(known.get, task)] = task
                else:
                    computing[workers.tasks.submit(partial(call, task.function, arguments))] = task
            for future in wait([*computing, *drawing], return_when=FIRST_COMPLETED).done:
                done += 1
                if future in drawing:
                    drawing.pop(future).deliver(future.result())
                    report_progress("figures", done, total)
                else:
                    task = computing.pop(future)
                    with located(task.where):
                        jobs = list(finished(task, future.result()))
                    to_draw += jobs
                    total += len(jobs)
                    agenda.finish(task, future.result())
    finally:
        for future in (*computing, *drawing):
            future.cancel()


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
