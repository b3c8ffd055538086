"""The graph of tasks. Equal calls are one task, wherever in the runcard they are asked for."""

import dataclasses
import inspect
import typing
from collections import UserList
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from reportengine import collect, dag
from reportengine.checks import CheckError
from reportengine.resourcebuilder import CallSpec

from partonlab import limits, parsers
from partonlab.engine.registry import REQUIRED
from partonlab.engine.scope import Scope
from partonlab.errors import InputError


@dataclass(eq=False)
class Task:
    name: str
    function: Callable[..., Any]
    arguments: dict[str, Any]  # may hold tasks, and lists of tasks
    order: int
    where: str | None


def leaves(value: Any, into_tasks: bool = True) -> Iterator[Any]:
    """A value and everything within it, through containers, dataclasses and the arguments of tasks."""
    yield value
    if isinstance(value, Task):
        yield from leaves(value.arguments) if into_tasks else ()
    elif isinstance(value, Mapping | list | tuple | UserList):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from leaves(item, into_tasks)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from leaves(getattr(value, field.name), into_tasks)


def _fingerprint(value: Any) -> Any:
    if value is None or isinstance(value, Task | str | int | float | Path | frozenset):
        return type(value), value
    if isinstance(value, Mapping):
        return dict, *((key, _fingerprint(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return list, *map(_fingerprint, value)
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if dataclasses.is_dataclass(value):
        return type(value), *(_fingerprint(getattr(value, field.name)) for field in dataclasses.fields(value))
    if hasattr(value, "fingerprint"):  # a set, an observable or a file
        return type(value), value.fingerprint, getattr(value, "name", None), getattr(value, "label", None)
    return id(value)


def _needed(value: Any) -> Iterator[Task]:
    if isinstance(value, Task):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _needed(item)


def is_shipped(function: Callable[..., Any]) -> bool:
    return function.__module__.startswith("partonlab.")


class Graph:
    def __init__(self) -> None:
        self.dag = dag.DAG()
        self.tasks: dict[Hashable, Task] = {}

    def resolve(self, name: str, scope: Scope, where: str | None, parents: tuple[str, ...] = ()) -> Any:
        """The task that computes `name`, or its value if that is known already."""
        registry = scope.session.registry
        if name in parents:
            raise InputError(f"Providers depend on one another in a circle: {' → '.join((*parents, name))}.")
        if name == "scope":
            return scope
        if name in registry.productions:
            return registry.productions[name](
                **self._arguments(registry.productions[name], scope, where, (*parents, name))
            )
        if (action := registry.actions.get(name)) is None:
            return scope["Q0" if name == "Q" else name]
        if isinstance(action, collect):
            element = getattr(action.function, "__name__", action.function)
            return [
                self.resolve(element, inner, where, (*parents, name)) for inner in scope.enter_all(action.fuzzyspec)
            ]
        return self.add(name, action, self._arguments(action, scope, where, (*parents, name)), scope, where)

    def _arguments(
        self, function: Callable[..., Any], scope: Scope, where: str | None, parents: tuple[str, ...]
    ) -> dict[str, Any]:
        registry, arguments = scope.session.registry, {}
        for name, parameter in inspect.signature(function).parameters.items():
            is_known = name in ("scope", "Q") or any(
                name in names for names in (registry.keys, registry.productions, registry.actions)
            )
            is_required = name not in registry.keys or registry.keys[name].default is REQUIRED
            if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                continue
            if (name in registry.keys or not is_known) and is_required and not scope.has(name):
                if parameter.default is REQUIRED:
                    raise InputError(f"{parents[0]} needs `{name}`, which is not given.")
                arguments[name] = parameter.default
                if isinstance(parameter.default, str | int | float) and not is_known:
                    arguments[name] = scope.session.defaults.get(f"{function.__name__}.{name}", parameter.default)
                continue
            arguments[name] = self.resolve(name, scope, where, parents)
            if not is_known and parameter.annotation is not REQUIRED:
                arguments[name] = parsers.parse(
                    name, parsers.from_annotation(_annotation(function, parameter)), arguments[name]
                )
        return arguments

    def add(
        self,
        name: str,
        function: Callable[..., Any],
        arguments: dict[str, Any],
        scope: Scope,
        where: str | None,
    ) -> Task:
        identity = function, _fingerprint(arguments)
        if identity not in self.tasks:
            if len(self.tasks) >= limits.TASKS:
                raise InputError(f"The runcard asks for more than {limits.TASKS:,} results.")
            scope.session.registry.check_arguments(arguments)
            for check in getattr(function, "checks", ()):
                try:
                    check(
                        callspec=CallSpec(function, tuple(arguments), name, scope.spec),
                        ns=arguments,
                        graph=self.dag,
                        environment=None,
                    )
                except CheckError as error:
                    raise InputError(f"{name}: {' '.join(str(error).split())}") from None
            self.tasks[identity] = task = Task(name, function, arguments, len(self.tasks), where)
            self.dag.add_node(task, inputs=set(_needed(list(arguments.values()))))
        return self.tasks[identity]


def _annotation(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """A postponed annotation, evaluated. One that names something imported only for type checkers allows anything."""
    if not isinstance(parameter.annotation, str):
        return parameter.annotation
    try:
        return eval(
            parameter.annotation, inspect.unwrap(function).__globals__
        )  # the provider's own source, as typing does
    except NameError:
        return typing.Any
