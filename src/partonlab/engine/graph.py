"""The graph of tasks. Equal calls are one task, wherever in the runcard they are asked for."""

import dataclasses
import inspect
import typing
from collections import UserList
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from reportengine import collect, dag
from reportengine.checks import CheckError
from reportengine.resourcebuilder import CallSpec

from partonlab import limits, parsers
from partonlab.engine.registry import REQUIRED, collected_name
from partonlab.engine.scope import Scope
from partonlab.errors import InputError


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


def is_shipped(function: Callable[..., Any]) -> bool:
    """Whether a provider is ours rather than the user's."""
    return function.__module__.startswith("partonlab.")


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
            scopes = scope.enter_all(action.fuzzyspec)
            return [self.resolve(collected_name(action), inner, where, chain) for inner in scopes]
        return self.add(name, action, self._arguments(action, scope, where, chain), scope, where)

    def _arguments(
        self, function: Callable[..., Any], scope: Scope, where: str | None, chain: tuple[str, ...]
    ) -> dict[str, Any]:
        """A value or a task for each parameter of a provider, by its name."""
        registry = scope.session.registry
        arguments = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                continue
            if name == "scope" or name in registry.productions or name in registry.actions:
                arguments[name] = self.resolve(name, scope, where, chain)
            elif registry.canonical(name) in registry.keys:
                arguments[name] = _declared_key(parameter, scope, chain[0])
            else:
                arguments[name] = _own_parameter(function, parameter, scope, chain[0])
        return arguments

    def add(
        self,
        name: str,
        function: Callable[..., Any],
        arguments: dict[str, Any],
        scope: Scope,
        where: str | None,
    ) -> Task:
        """The task of this call: an equal one that exists, or a new one once its arguments pass their checks."""
        call = function, _fingerprint(arguments)
        if call not in self.tasks:
            if len(self.tasks) >= limits.TASKS:
                raise InputError(f"The runcard asks for more than {limits.TASKS:,} results.")
            scope.session.registry.check_arguments(arguments)
            self._run_checks(name, function, arguments, scope)
            task = Task(name, function, arguments, len(self.tasks), where)
            self.tasks[call] = task
            self.dag.add_node(task, inputs=set(_tasks_in(list(arguments.values()))))
        return self.tasks[call]

    def _run_checks(self, name: str, function: Callable[..., Any], arguments: dict[str, Any], scope: Scope) -> None:
        """Those that reportengine's decorators attached to the provider."""
        callspec = CallSpec(function, tuple(arguments), name, scope.spec)
        for check in getattr(function, "checks", ()):
            try:
                check(callspec=callspec, ns=arguments, graph=self.dag, environment=None)
            except CheckError as error:
                raise InputError(f"{name}: {' '.join(str(error).split())}") from None


def _default_of(parameter: inspect.Parameter, asked_for: str) -> Any:
    """The provider's default for a parameter that the runcard does not give. `asked_for` is the tag's action."""
    if parameter.default is REQUIRED:
        raise InputError(f"{asked_for} needs `{parameter.name}`, which is not given.")
    return parameter.default


def _declared_key(parameter: inspect.Parameter, scope: Scope, asked_for: str) -> Any:
    """The argument for a parameter that has the name of a key."""
    name = scope.session.registry.canonical(parameter.name)
    if scope.has(name) or scope.session.registry.keys[name].default is not REQUIRED:
        return scope[name]
    return _default_of(parameter, asked_for)


def _own_parameter(function: Callable[..., Any], parameter: inspect.Parameter, scope: Scope, asked_for: str) -> Any:
    """The argument for a parameter that only its provider knows, checked against its annotation."""
    name = parameter.name
    if scope.has(name):
        return parsers.parse(name, parsers.from_annotation(_annotation(function, parameter)), scope[name])
    default = _default_of(parameter, asked_for)
    if isinstance(default, str | int | float):  # which an archive can record
        return scope.session.defaults.get(f"{function.__name__}.{name}", default)
    return default


def _annotation(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """A parameter's annotation. A missing one, or one that names what only type checkers import, allows anything."""
    if parameter.annotation is REQUIRED:
        return Any
    # It is resolved alone, so that another parameter's annotation cannot spoil it.
    alone = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
    try:
        return typing.get_type_hints(alone, inspect.unwrap(function).__globals__)[parameter.name]
    except (NameError, TypeError):
        return Any
