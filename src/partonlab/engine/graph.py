"""The graph of tasks, and the arguments of each. Equal calls are one task, wherever the runcard asks for them."""

import dataclasses
import inspect
import typing
from collections import UserList
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from reportengine import dag

from partonlab import limits, parsers
from partonlab.engine.hooks import refuse_unsupported, run_checks
from partonlab.engine.registry import REQUIRED, Key, collect
from partonlab.engine.scope import Scope
from partonlab.errors import InputError, LimitError, MissingInput

_PLAIN_TYPES = (float, int, bool, str)


def is_shipped(function: Callable[..., Any]) -> bool:
    """Whether a provider is ours rather than the user's."""
    return function.__module__.startswith("partonlab.")


def _is_valid(key: Key, value: Any) -> bool:
    """Whether a runcard could give the key this value."""
    try:
        parsers.parse("", key.parse, value)
    except InputError:
        return False
    return True


class Signature:
    """The parameters of one provider, in the scope where it is called. `asked_for` is the action that needs it.

    A parameter takes the runcard's value, or else the default in the signature, or else that of the key of its name.
    """

    def __init__(self, function: Callable[..., Any], scope: Scope, asked_for: str) -> None:
        self._function = function
        self._asked_for = asked_for
        self._registry = scope.session.registry
        self.parameters = [
            parameter
            for parameter in inspect.signature(function).parameters.values()
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        ]
        self._defaults = {
            parameter.name: self._recorded(parameter, scope)
            for parameter in self.parameters
            if parameter.default is not REQUIRED and not scope.has(self._registry.canonical(parameter.name))
        }
        # What the provider depends on is computed with its defaults too, or `def f(values, points=7)` would be
        # given values at another number of points than it was told.
        self.scope = replace(scope, provider_defaults={**scope.provider_defaults, **self._defaults_of_keys()})

    def _recorded(self, parameter: inspect.Parameter, scope: Scope) -> Any:
        """A default, noted for the archive if it is a plain value. In a rerun, the one that the archive noted."""
        if not isinstance(parameter.default, _PLAIN_TYPES):
            return parameter.default
        return scope.session.defaults.get(f"{self._function.__name__}.{parameter.name}", parameter.default)

    def _defaults_of_keys(self) -> dict[str, Any]:
        """The signature's defaults that are values of declared keys, by the names of those."""
        keys = self._registry.keys
        defaults = {self._registry.canonical(name): value for name, value in self._defaults.items()}
        return {
            name: value
            for name, value in defaults.items()
            if name in keys and value is not None and _is_valid(keys[name], value)
        }

    def argument(self, parameter: inspect.Parameter) -> Any:
        """The value for a parameter that is neither a production nor an action."""
        name = self._registry.canonical(parameter.name)
        if parameter.name in self._defaults:
            return self._own_default(name, self._defaults[parameter.name])
        if not self.scope.has(name) and not self.scope.has_default(name):
            raise MissingInput(f"{self._asked_for} needs `{parameter.name}`, which is not given.")
        value = self.scope[name]
        if name not in self._registry.keys:
            return parsers.parse(name, parsers.from_annotation(self._annotation(parameter)), value)
        return value if is_shipped(self._function) else self._as_annotated(parameter, value)

    def _own_default(self, name: str, default: Any) -> Any:
        """A default as it is written, unless it names something that its key would open."""
        keys = self._registry.keys
        is_opened = name in keys and keys[keys[name].element or name].bind is not None
        if is_opened and self.scope.provider_defaults.get(name, REQUIRED) is default:
            return self.scope[name]
        return default

    def _as_annotated(self, parameter: inspect.Parameter, value: Any) -> Any:
        """The value of a declared key for a user's provider, whose author may mean something else by that name."""
        annotation = self._annotation(parameter)
        if annotation not in _PLAIN_TYPES or value is None:
            return value
        try:
            return parsers.from_annotation(annotation)(value)
        except parsers.BadValue as bad:
            name = parameter.name
            raise InputError(
                f"{self._function.__name__} wants {bad.expected} for `{name}`, but that key is {value!r:.40} here. "
                f"If you do not mean the key of `partonlab --help {name}`, rename the parameter.",
                self._registry.canonical(name),
            ) from None

    def _annotation(self, parameter: inspect.Parameter) -> Any:
        """A parameter's type. A missing one, or one that names what only type checkers import, allows anything."""
        if parameter.annotation is REQUIRED:
            return Any
        # It is resolved alone, so that another parameter's annotation cannot spoil it.
        alone = SimpleNamespace(__annotations__={parameter.name: parameter.annotation})
        try:
            return typing.get_type_hints(alone, inspect.unwrap(self._function).__globals__)[parameter.name]
        except (NameError, TypeError):
            return Any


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
    elif dataclasses.is_dataclass(value) and not getattr(value, "holds_only_numbers", False):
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
        self._truncate(count)
        return action.element_default

    def _truncate(self, count: int) -> None:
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
                raise LimitError(f"The runcard asks for more than {limits.TASKS:,} results.")
            scope.session.registry.check_arguments(arguments)
            task = Task(name, function, arguments, len(self.tasks), where)
            self.tasks[call] = task
            self.dag.add_node(task, inputs=set(_tasks_in(list(arguments.values()))))
        return self.tasks[call]
