"""Filling a provider's parameters from the runcard, or else from its own defaults."""

import inspect
import typing
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from partonlab import parsers
from partonlab.engine.registry import REQUIRED, Key
from partonlab.engine.scope import Scope
from partonlab.errors import InputError, MissingInput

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
