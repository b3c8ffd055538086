"""One scheduler for every way of running, over the `concurrent.futures` interface."""

import heapq
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

from partonlab.engine.graph import Graph, Task
from partonlab.errors import located


class InlineExecutor(Executor):
    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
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
    call: Callable[[], Any]
    deliver: Callable[[Any], None]


def filled(value: Any, results: dict[Task, Any]) -> Any:
    if isinstance(value, Task):
        return results[value]
    return [filled(item, results) for item in value] if type(value) is list else value


def execute(
    graph: Graph,
    workers: Workers,
    call: Callable[[Callable[..., Any], dict[str, Any]], Any],
    finished: Callable[[Task, Any], Iterable[Drawing]],
    report_progress: Callable[[str, int, int], None] = lambda *_: None,
) -> None:
    """Run each task as `call(function, arguments)`, in the order of the runcard as far as the workers allow.

    `finished` gets each result, and answers with the figures to draw. A result is kept only while a task needs it.
    """
    nodes = {task: graph.dag[task] for task in graph.tasks.values()}
    waiting = {task: len(node.inputs) for task, node in nodes.items()}
    readers = {task: len(node.outputs) for task, node in nodes.items()}
    ready = sorted((task.order, task) for task, count in waiting.items() if not count)
    results: dict[Task, Any] = {}
    queued: deque[Drawing] = deque()
    computing: dict[Future[Any], Task] = {}
    drawing: dict[Future[Any], Drawing] = {}
    done, total = 0, len(nodes)
    try:
        while ready or queued or computing or drawing:
            while queued and len(drawing) < workers.drawing_slots:
                job = queued.popleft()
                drawing[workers.drawings.submit(job.call)] = job
            while ready and not queued and len(computing) < workers.task_slots:
                _, task = heapq.heappop(ready)
                report_progress(task.name, done, total)
                arguments = {name: filled(value, results) for name, value in task.arguments.items()}
                computing[workers.tasks.submit(partial(call, task.function, arguments))] = task
                for needed in (node.value for node in nodes[task].inputs):
                    readers[needed] -= 1
                    if not readers[needed]:
                        del results[needed]
            for future in wait([*computing, *drawing], return_when=FIRST_COMPLETED).done:
                done += 1
                if future in drawing:
                    drawing.pop(future).deliver(future.result())
                    report_progress("figures", done, total)
                    continue
                task = computing.pop(future)
                with located(task.where):
                    jobs = list(finished(task, future.result()))
                queued += jobs
                total += len(jobs)
                if readers[task]:
                    results[task] = future.result()
                for dependent in (node.value for node in nodes[task].outputs):
                    waiting[dependent] -= 1
                    if not waiting[dependent]:
                        heapq.heappush(ready, (dependent.order, dependent))
    finally:
        for future in (*computing, *drawing):
            future.cancel()
