"""What a runcard may name: keys, productions and actions."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

from reportengine import collect
from reportengine.utils import import_from_path

from partonlab.errors import InputError
from partonlab.files import expanded
from partonlab.parsers import Parser

if TYPE_CHECKING:
    from partonlab.engine.scope import Scope

Function = TypeVar("Function", bound=Callable[..., Any])
REQUIRED: Any = inspect.Parameter.empty


@dataclass(frozen=True)
class Key:
    doc: str
    parse: Parser
    default: Any = REQUIRED
    # Finishes a parsed value where it is used: opens a set with the backend in force there, say.
    bind: Callable[[Any, "Scope"], Any] | None = None
    top_level_only: bool = False
    element: str | None = None  # a list that can be looped over sets this key for each entry
    # Other keys whose parsed value can be turned into this one's. The innermost of the key and its
    # alternatives is used; fallbacks only when none of those is given.
    alternatives: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    fallbacks: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)


def reads(*keys: str) -> Callable[[Function], Function]:
    """Tells the help which keys a production looks up in its `scope`."""

    def mark(function: Function) -> Function:
        function.__dict__["reads"] = keys
        return function

    return mark


def modules_of(package: ModuleType) -> list[ModuleType]:
    """The public modules of a package, by name."""
    names = [found.name for found in pkgutil.iter_modules(package.__path__) if not found.name.startswith("_")]
    return [importlib.import_module(f"{package.__name__}.{name}") for name in sorted(names)]


def actions_of(*modules: ModuleType) -> dict[str, Any]:
    """Only the public functions that a module defines itself, so that an import is no action. Later modules win."""
    return {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if (isinstance(value, collect) or (inspect.isfunction(value) and value.__module__ == module.__name__))
        and not name.startswith("_")
        and name in getattr(module, "__all__", [name])
    }


def load_providers(name: str) -> ModuleType:
    """A Python file, or a module's name. Only the command line and the API ask for these, never a runcard."""
    path = expanded(name)
    if path.suffix == ".py" and path.is_file():
        return import_from_path(path)  # type: ignore[no-any-return]
    if all(part.isidentifier() for part in name.split(".")) and not name.endswith(".py"):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not name.startswith(str(error.name)):
                raise
    raise InputError(f"Cannot find the providers '{name}': it is neither a .py file nor a module.")


@dataclass(frozen=True)
class Registry:
    keys: Mapping[str, Key]
    productions: Mapping[str, Callable[..., Any]]  # light functions that run while the runcard is checked
    actions: Mapping[str, Any]
    # Called with the arguments of every task, for the checks that follow from their types alone.
    check_arguments: Callable[[Mapping[str, Any]], None]
    namespaces: tuple[str, ...] = ()  # that productions loop over

    def extended(self, modules: Iterable[ModuleType]) -> "Registry":
        added = actions_of(*modules)
        if taken := sorted(added.keys() & {*self.keys, *self.productions, "scope", "report"}):
            raise InputError(f"A provider cannot be called '{taken[0]}': partonlab uses that name. Rename it.")
        return replace(self, actions={**self.actions, **added})

    def parameters(self) -> set[str]:
        """Every name that a runcard can give a value."""
        functions = [action for action in self.actions.values() if not isinstance(action, collect)]
        asked = {name for function in functions for name in inspect.signature(function).parameters}
        asked |= {
            action.function for action in self.actions.values() if isinstance(getattr(action, "function", 0), str)
        }
        return (asked - {*self.actions, *self.productions, "scope"}) | set(self.keys)

    def looped_over(self) -> set[str]:
        specs = [action.fuzzyspec for action in self.actions.values() if isinstance(action, collect)]
        return {name for spec in specs for name in spec} | set(self.namespaces)
