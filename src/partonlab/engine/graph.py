"""The graph of tasks. Equal calls are one task, wherever in the runcard they are asked for."""

import dataclasses
from collections import UserList
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from reportengine import dag

from partonlab import limits
from partonlab.engine.hooks import refuse_unsupported, run_checks
from partonlab.engine.registry import REQUIRED, collect
from partonlab.engine.scope import Scope
from partonlab.engine.signatures import Signature
from partonlab.engine.signatures import is_shipped as is_shipped
from partonlab.errors import InputError, MissingInput


@dataclass(eq=False)
class Task:
    """One call of a provider."""

    name: str
    function: Callable[..., Any]
    arguments: dict[str, Any]  # may hold tasks, and lists of tasks
    order: int  # in which the runcard asked for it
    where: str | None


def leaves(value: Any, into_tasks: bool = True) -> Iterator[Any]:
    """A value and everything within it, through containers, dataclasses and the arguments of tasks."""
    yield value
    if isinstance(value, Task):
        parts = [value.arguments] if into_tasks else []
    elif isinstance(value, Mapping):
        parts = list(value.values())
    elif isinstance(value, list | tuple | UserList):
        parts = list(value)
    elif dataclasses.is_dataclass(value):
        parts = _field_values(value)
    else:
        return
    for part in parts:
        yield from leaves(part, into_tasks)


def _field_values(value: Any) -> list[Any]:
    return [getattr(value, field.name) for field in dataclasses.fields(value)]


def _fingerprint(value: Any) -> Any:
    """Something hashable, equal for arguments that give the same result. An unknown object equals only itself."""
    if value is None or isinstance(value, Task | str | int | float | Path | frozenset):
        return type(value), value
    if isinstance(value, Mapping):
        return dict, *((key, _fingerprint(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return list, *map(_fingerprint, value)
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if dataclasses.is_dataclass(value):
        return type(value), *map(_fingerprint, _field_values(value))
    if hasattr(value, "fingerprint"):  # an input, or something made from inputs
        return type(value), value.fingerprint, getattr(value, "name", None), getattr(value, "label", None)
    return id(value)


def _tasks_in(value: Any) -> Iterator[Task]:
    """The tasks that an argument stands for: itself, or those in its nested lists."""
    if isinstance(value, Task):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _tasks_in(item)


class Graph:
    """The tasks that a runcard asks for, and which needs which."""

    def __init__(self) -> None:
        self.dag = dag.DAG()
        self.tasks: dict[Hashable, Task] = {}

    def resolve(self, name: str, scope: Scope, where: str | None, parents: tuple[str, ...] = ()) -> Any:
        """The task that computes `name`, or its value if that is known already. `parents` are those that need it."""
        registry = scope.session.registry
        chain = (*parents, name)
        if name in parents:
            raise InputError(f"Providers depend on one another in a circle: {' → '.join(chain)}.")
        if name == "scope":
            return scope
        if name in registry.productions:
            production = registry.productions[name]
            return production(**self._arguments(production, scope, where, chain))
        if name not in registry.actions:
            return scope[registry.canonical(name)]
        action = registry.actions[name]
        if isinstance(action, collect):
            return [self._element(action, inner, where, chain) for inner in scope.enter_all(action.fuzzyspec)]
        refuse_unsupported(name, action)
        return self.add(name, action, self._arguments(action, scope, where, chain), scope, where)

    def resolve_enclosing(self, name: str, enclosed: list[Any], scope: Scope, where: str | None) -> Task:
        """The task of an action whose argument `enclosed` is these tasks and values."""
        action = scope.session.registry.actions[name]
        arguments = self._arguments(action, scope, where, (name,), {"enclosed": enclosed})
        return self.add(name, action, arguments, scope, where)

    def _element(self, action: collect, scope: Scope, where: str | None, chain: tuple[str, ...]) -> Any:
        """One entry of a collected list: its `element_default`, if it has one and a key is missing."""
        count = len(self.tasks)
        try:
            return self.resolve(action.name, scope, where, chain)
        except MissingInput:
            if action.element_default is REQUIRED:
                raise
        self.truncate(count)
        return action.element_default

    def truncate(self, count: int) -> None:
        """Keep only the first `count` tasks, since what the later ones were added for has failed."""
        while len(self.tasks) > count:
            _, task = self.tasks.popitem()
            self.dag.delete_node(self.dag[task])

    def _arguments(
        self,
        function: Callable[..., Any],
        scope: Scope,
        where: str | None,
        chain: tuple[str, ...],
        known: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """A value or a task for each parameter of a provider, by its name. Those in `known` are not looked up."""
        registry = scope.session.registry
        provider = Signature(function, scope, asked_for=chain[0])
        arguments = {}
        for parameter in provider.parameters:
            name = parameter.name
            if known and name in known:
                arguments[name] = known[name]
            elif name == "scope" or name in registry.productions or name in registry.actions:
                arguments[name] = self.resolve(name, provider.scope, where, chain)
            else:
                arguments[name] = provider.argument(parameter)
        return arguments

    def add(
        self,
        name: str,
        function: Callable[..., Any],
        arguments: dict[str, Any],
        scope: Scope,
        where: str | None,
    ) -> Task:
        """The task of this call, once its arguments pass their checks: an equal one that exists, or a new one."""
        if hasattr(function, "checks"):  # they may change the arguments, so they come first
            computed = [key for key, value in arguments.items() if any(_tasks_in(value))]
            run_checks(name, function, arguments, computed, scope)
        call = function, _fingerprint(arguments)
        if call not in self.tasks:
            if len(self.tasks) >= limits.TASKS:
                raise InputError(f"The runcard asks for more than {limits.TASKS:,} results.")
            scope.session.registry.check_arguments(arguments)
            task = Task(name, function, arguments, len(self.tasks), where)
            self.tasks[call] = task
            self.dag.add_node(task, inputs=set(_tasks_in(list(arguments.values()))))
        return self.tasks[call]
