"""What reportengine lets the author of a provider attach to it or ask for. Each either works or is refused by name."""

import inspect
from collections.abc import Callable, Collection, Iterator, MutableMapping
from typing import Any, NamedTuple

from reportengine import dag
from reportengine.checks import CheckError

from partonlab.engine.scope import Scope
from partonlab.errors import InputError

# The modules of @table, @tablegen, @figure and @figuregen. We save what those would, so their hooks are not needed.
_STANDARD_HOOKS = ("reportengine.table", "reportengine.figure")
_RETURN_INSTEAD = "Return a table, a figure or text instead: the run saves it, and its archive can then vouch for it."
# The arguments that reportengine fills from its environment.
_FROM_THE_ENVIRONMENT = {
    "output_path": _RETURN_INSTEAD,
    "config_rel_path": "Give the provider a parameter of its own for the path, and set that in the runcard.",
    "filename_prefix": "Files are named after their action and namespaces.",
}


def refuse_unsupported(name: str, function: Callable[..., Any]) -> None:
    """Refuse a provider that counts on something that we would not do."""
    for attribute in ("final_action", "prepare"):
        hook = getattr(function, attribute, None)
        if hook is not None and getattr(hook, "__module__", None) not in _STANDARD_HOOKS:
            raise InputError(f"{name} has a `{attribute}` of its own, which partonlab does not run. {_RETURN_INSTEAD}")
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name in _FROM_THE_ENVIRONMENT:
            advice = _FROM_THE_ENVIRONMENT[parameter.name]
            raise InputError(f"{name} asks for `{parameter.name}`, which partonlab does not offer. {advice}")
        if parameter.kind is parameter.POSITIONAL_ONLY:
            raise InputError(f"{name} takes `{parameter.name}` by position only, but arguments are given by name.")


class CallSpec(NamedTuple):
    """How reportengine describes a call to a check."""

    function: Callable[..., Any] | None
    kwargs: tuple[str, ...]
    resultname: str
    nsspec: tuple[Any, ...]


class _Unavailable(KeyError):
    """A check asked its namespace for a name that has no value while the runcard is checked."""


class _Namespace(MutableMapping[str, Any]):
    """The `ns` of a check: the provider's arguments, and behind them every key in force where it is called.

    What a check writes for an argument reaches the provider; anything else reaches only the later checks.
    """

    def __init__(self, arguments: dict[str, Any], computed: Collection[str], scope: Scope) -> None:
        self._arguments = arguments
        self._computed = computed
        self._scope = scope
        self._written: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name in self._written:
            return self._written[name]
        if name in self._arguments and name not in self._computed:
            return self._arguments[name]
        key = self._scope.session.registry.canonical(name)
        if self._scope.has(key) or self._scope.has_default(key):
            return self._scope[key]
        raise _Unavailable(name)

    def __setitem__(self, name: str, value: Any) -> None:
        self._written[name] = value
        if name in self._arguments:
            self._arguments[name] = value

    def __delitem__(self, name: str) -> None:
        raise InputError(f"A check cannot delete `{name}` from its namespace. Set it to None.")

    def __iter__(self) -> Iterator[str]:
        given = [name for mapping in self._scope.written for name in mapping]
        known = [name for name in self._arguments if name not in self._computed]
        return iter(dict.fromkeys([*self._written, *known, *given]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @property
    def maps(self) -> list[Any]:
        """The levels of the namespace, innermost first, as the runcard wrote them. Defaults come last."""
        return [*self._scope.namespace.maps, {}]

    def get_where(self, name: str) -> tuple[int, Any]:
        """The position in `maps` of the level that gives a name, and its value."""
        depth = self._scope.depth(self._scope.session.registry.canonical(name))
        return len(self.maps) - 1 if depth is None else depth, self[name]


class _NoEnvironment:
    """In place of reportengine's environment, which is about a folder that providers here do not write to."""

    def __init__(self, provider: str) -> None:
        self._provider = provider

    def __getattr__(self, name: str) -> Any:
        raise InputError(f"A check of {self._provider} reads `environment.{name}`, which partonlab does not offer.")


def run_checks(name: str, function: Any, arguments: dict[str, Any], computed: Collection[str], scope: Scope) -> None:
    """Run the checks that reportengine's decorators attached. `computed` are the arguments that tasks will give."""
    callspec = CallSpec(function, tuple(arguments), name, scope.spec)
    inputs = {CallSpec(None, (), needed, scope.spec) for needed in computed}
    graph = dag.DAG()
    for needed in inputs:
        graph.add_node(needed)
    graph.add_node(callspec, inputs=inputs)
    namespace = _Namespace(arguments, computed, scope)
    for check in function.checks:
        try:
            check(callspec=callspec, ns=namespace, graph=graph, environment=_NoEnvironment(name))
        except CheckError as error:
            raise InputError(f"{name}: {' '.join(str(error).split())}") from None
        except _Unavailable as error:
            (missing,) = error.args
            is_later = missing in computed or missing in scope.session.registry.actions
            reason = "is computed only after the checks" if is_later else "is not given"
            raise InputError(f"A check of {name} reads `{missing}`, which {reason}.") from None
