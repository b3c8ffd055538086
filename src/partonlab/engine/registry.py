"""What a runcard may name: keys, productions and actions."""

import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

from partonlab.errors import InputError
from partonlab.files import expanded
from partonlab.parsers import Parser

if TYPE_CHECKING:
    from partonlab.engine.scope import Scope

Function = TypeVar("Function", bound=Callable[..., Any])
REQUIRED: Any = inspect.Parameter.empty
# The engine's own: the argument through which a production looks keys up, that which holds the results within a block
# of a template, and the tag that shows a template.
_RESERVED = ("scope", "enclosed", "report")


@dataclass(frozen=True)
class Key:
    """A key of runcards: its help, how its value is checked, and its default as a runcard would write it."""

    doc: str
    parse: Parser
    default: Any = REQUIRED
    # Finishes a parsed value where it is used: opens a file with the other keys in force there, say.
    bind: Callable[[Any, "Scope"], Any] | None = None
    top_level_only: bool = False
    element: str | None = None  # a list that can be looped over sets this key for each entry
    # Other keys whose parsed value can be turned into this one's. The innermost of the key and its
    # alternatives is used; fallbacks only when none of those is given.
    alternatives: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    fallbacks: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    aliases: tuple[str, ...] = ()  # other spellings of its name, in runcards, tags and providers' arguments


class collect:
    """An action that gives the list of another's results, one for each scope of the loops in `fuzzyspec`.

    It is written like reportengine's, which users' modules may use too. `element_default` stands in for each result
    that needs a key which is not given there.
    """

    def __init__(self, function: Any, fuzzyspec: Iterable[str], *, element_default: Any = REQUIRED) -> None:
        self.name: str = getattr(function, "__name__", function)
        self.fuzzyspec = (fuzzyspec,) if isinstance(fuzzyspec, str) else tuple(fuzzyspec)
        self.element_default = element_default


def aliases_of(keys: Mapping[str, Key]) -> dict[str, str]:
    """The name of the key that each alias stands for."""
    return {alias: name for name, key in keys.items() for alias in key.aliases}


def production(function: Function) -> Function:
    """Marks a light function that gives an argument of actions, and that runs while the runcard is checked."""
    function.__dict__["is_production"] = True
    return function


def reads(*keys: str) -> Callable[[Function], Function]:
    """Tells the help which keys a production looks up in its `scope`."""

    def mark(function: Function) -> Function:
        function.__dict__["reads"] = keys
        return function

    return mark


def revision(number: int) -> Callable[[Function], Function]:
    """Marks an action whose numbers have changed, for the same arguments, since it was first released."""

    def mark(function: Function) -> Function:
        function.__dict__["revision"] = number
        return function

    return mark


def revision_of(action: Callable[..., Any]) -> int:
    return int(getattr(action, "revision", 1))


def modules_of(package: ModuleType) -> list[ModuleType]:
    """The public modules of a package, by name."""
    names = [found.name for found in pkgutil.iter_modules(package.__path__) if not found.name.startswith("_")]
    return [importlib.import_module(f"{package.__name__}.{name}") for name in sorted(names)]


def public_names(module: ModuleType) -> dict[str, Any]:
    """What a module holds under names with no leading underscore; only those of its `__all__`, if it has one."""
    listed = getattr(module, "__all__", vars(module))
    return {name: value for name, value in vars(module).items() if name in listed and not name.startswith("_")}


def _is_reportengine_collect(value: Any) -> bool:
    """Told by its name, since importing the class is slow."""
    return (type(value).__module__, type(value).__name__) == ("reportengine.resourcebuilder", "collect")


def _is_function(value: Any) -> bool:
    """A plain function, or one under a decorator such as `functools.cache` or reportengine's `provider`."""
    return callable(value) and inspect.isfunction(inspect.unwrap(value))


def _callables_of(modules: Iterable[ModuleType]) -> dict[str, Any]:
    """Only the public functions that a module defines itself, so that an import is no action. Later modules win."""
    found = {}
    for module in modules:
        for name, value in public_names(module).items():
            if isinstance(value, collect):
                found[name] = value
            elif _is_reportengine_collect(value):
                found[name] = collect(value.function, value.fuzzyspec, element_default=value.element_default)
            elif _is_function(value) and value.__module__ == module.__name__:
                found[name] = value
    return found


def actions_of(*modules: ModuleType) -> dict[str, Any]:
    return {name: value for name, value in _callables_of(modules).items() if not hasattr(value, "is_production")}


def productions_of(*modules: ModuleType) -> dict[str, Callable[..., Any]]:
    return {name: value for name, value in _callables_of(modules).items() if hasattr(value, "is_production")}


def keys_of(module: ModuleType) -> dict[str, Key]:
    """The keys that a module declares in its mapping `KEYS`. Anything else of that name is its own affair."""
    declared = getattr(module, "KEYS", None)
    if not isinstance(declared, Mapping):
        return {}
    return {name: key for name, key in declared.items() if isinstance(key, Key)}


def _import_file(path: Path) -> ModuleType:
    """A fresh module from a file. It is not left in `sys.modules`, so dask sends its functions to workers whole."""
    spec: Any = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    # While it runs it must be there all the same: a dataclass looks its own module up.
    is_name_free = sys.modules.setdefault(path.stem, module) is module
    try:
        spec.loader.exec_module(module)
    finally:
        if is_name_free:
            del sys.modules[path.stem]
    return module


def load_providers(name: str) -> ModuleType:
    """A Python file, or a module's name. Only the command line and the API ask for these, never a runcard."""
    path = expanded(name)
    if path.suffix == ".py" and path.is_file():
        return _import_file(path)
    if all(part.isidentifier() for part in name.split(".")) and not name.endswith(".py"):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not name.startswith(str(error.name)):  # the module exists, and something that it imports does not
                raise
    raise InputError(f"Cannot find the providers '{name}': it is neither a .py file nor a module.")


def _require_free(kind: str, names: Iterable[str], taken: set[str]) -> None:
    for name in names:
        if name in taken:
            raise InputError(f"A {kind} cannot be called '{name}': that name is in use. Rename it.")


@dataclass(frozen=True)
class Registry:
    """All that an application, and its user's modules, offer to runcards."""

    keys: Mapping[str, Key]
    productions: Mapping[str, Callable[..., Any]]  # light functions that run while the runcard is checked
    actions: Mapping[str, Any]
    # Called with the arguments of every task, for the checks that follow from their types alone.
    check_arguments: Callable[[Mapping[str, Any]], None]
    namespaces: tuple[str, ...] = ()  # that productions loop over
    extensions: tuple[ModuleType, ...] = ()  # the user's modules

    @cached_property
    def aliases(self) -> dict[str, str]:
        """The name of the key that each alias stands for."""
        return aliases_of(self.keys)

    def canonical(self, name: str) -> str:
        """The name itself, unless it is an alias."""
        return self.aliases.get(name, name)

    def extended(self, modules: Iterable[ModuleType]) -> "Registry":
        """With what the user's modules hold. An action may replace another; a key or a production may not."""
        registry = self
        for module in modules:
            registry = registry._with_keys(keys_of(module))
            registry = registry._with_productions(productions_of(module))
            registry = registry._with_actions(actions_of(module))
            registry = replace(registry, extensions=(*registry.extensions, module))
        return registry

    def _taken_names(self) -> set[str]:
        """Those that neither a new key nor a new action can have."""
        return {*self.keys, *self.aliases, *self.productions, *_RESERVED}

    def _with_keys(self, keys: Mapping[str, Key]) -> "Registry":
        new = {name: key for name, key in keys.items() if self.keys.get(name) is not key}
        _require_free("key", [*new, *aliases_of(new)], {*self._taken_names(), *self.actions})
        return replace(self, keys={**self.keys, **new})

    def _with_productions(self, productions: Mapping[str, Callable[..., Any]]) -> "Registry":
        _require_free("production", productions, {*self._taken_names(), *self.actions})
        return replace(self, productions={**self.productions, **productions})

    def _with_actions(self, actions: Mapping[str, Any]) -> "Registry":
        _require_free("provider", actions, self._taken_names())
        return replace(self, actions={**self.actions, **actions})

    @cached_property
    def _parameters(self) -> set[str]:
        asked: set[str] = set()
        for action in self.actions.values():
            if isinstance(action, collect):
                asked.add(action.name)
            else:
                asked.update(inspect.signature(action).parameters)
        computed = {*self.actions, *self.productions, *_RESERVED}
        return (asked - computed) | set(self.keys)

    def parameters(self) -> set[str]:
        """Every name that a runcard can give a value."""
        return self._parameters

    def looped_over(self) -> set[str]:
        """The namespaces that providers enter by themselves, with no tag to say so."""
        collects = [action for action in self.actions.values() if isinstance(action, collect)]
        return {name for action in collects for name in action.fuzzyspec} | set(self.namespaces)

    def loopable_keys(self) -> set[str]:
        """The lists that a tag can loop over."""
        return {name for name, key in self.keys.items() if key.element}

    def are_synonyms(self, first: str, second: str) -> bool:
        """Whether two keys are written alike, and one is declared as an alternative to the other."""
        if first not in self.keys or second not in self.keys:
            return False
        one = self.keys[first]
        other = self.keys[second]
        return one.parse is other.parse and (second in one.alternatives or first in other.alternatives)
