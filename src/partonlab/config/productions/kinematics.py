"""Whether the toys' data points may stand in for a missing `kinematics`."""

from partonlab.config.context import context_of
from partonlab.config.specs import SetSpec
from partonlab.engine.graph import leaves
from partonlab.engine.scope import Scope
from partonlab.sets.base import PdfSet


def has_only_toys(scope: Scope) -> bool:
    """Whether every set that the runcard names, in any namespace, is a toy or is made from toys."""
    root = scope.session.root
    known = {*root.get("sets", ()), *context_of(scope).finder.toys.names}
    values = [value for name, value in root.items() if isinstance(name, str)]
    targets = [spec.target for spec in leaves(values) if isinstance(spec, SetSpec)]
    named_are_toys = all(target in known for target in targets if isinstance(target, str))
    return named_are_toys and all(target.is_toy for target in targets if isinstance(target, PdfSet))
