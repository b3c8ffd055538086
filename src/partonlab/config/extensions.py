"""The methods that users' modules, given with `-x`, add to the shipped ones."""

import inspect
from types import ModuleType

from partonlab.engine.registry import Registry, public_names
from partonlab.methods.base import Method
from partonlab.methods.registry import METHODS, Methods


def _methods_of(module: ModuleType) -> list[Method]:
    """A module's public instances of Method, and an instance of each public subclass that has none.

    A subclass that is abstract, or has no `name` of its own, only serves as a base for others.
    """
    values = list(public_names(module).values())
    shipped = list(METHODS)
    instances = [value for value in values if isinstance(value, Method) and value not in shipped]
    classes = [value for value in values if isinstance(value, type) and issubclass(value, Method)]
    for kind in classes:
        is_own = kind.__module__ == module.__name__
        is_base = any(other is not kind and issubclass(other, kind) for other in classes)
        is_only_a_base = is_base and (inspect.isabstract(kind) or "name" not in vars(kind))
        if is_own and not is_only_a_base and not any(type(method) is kind for method in instances):
            instances.append(kind())
    return instances


def methods_for(registry: Registry) -> Methods:
    """Every method that a runcard can name, given the modules that `registry` was extended with."""
    return METHODS.extended(method for module in registry.extensions for method in _methods_of(module))
