"""Observables whose scales can be varied."""

from partonlab.observables.base import Observable


def observable_with_scales(observable: Observable) -> Observable:
    """Refuses, while the runcard is checked, a table or a grid that lacks the logarithms."""
    observable.require_scale_dependence()
    return observable
