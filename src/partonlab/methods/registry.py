"""Every method that partonlab ships. A new one is a module, and a line here."""

from collections.abc import Iterable, Iterator

from partonlab.errors import InputError
from partonlab.methods import averages, bundle, pdf4lhc, profiling, reweighting, sampling
from partonlab.methods.base import Method
from partonlab.methods.compression import affinity, cmc, mc2h, weighted
from partonlab.methods.compression.meta import Meta
from partonlab.methods.compression.smpdf import Smpdf
from partonlab.sets.definition import Operation


class Methods:
    """The methods that a runcard can name. The first of each operation is its default."""

    def __init__(self, methods: Iterable[Method]) -> None:
        self._by_name: dict[str, Method] = {}
        for method in methods:
            # Names seed random draws and identify methods in archives, so none can be taken twice.
            if method.name.lower() in self._by_name:
                raise InputError(f"There is already a method called '{method.name}'. Rename yours.")
            self._by_name[method.name.lower()] = method

    def __iter__(self) -> Iterator[Method]:
        return iter(self._by_name.values())

    def of(self, operation: Operation) -> dict[str, Method]:
        return {method.name: method for method in self if method.operation == operation}

    def extended(self, methods: Iterable[Method]) -> "Methods":
        return Methods([*self, *methods])


METHODS = Methods(
    [
        sampling.WattThorne(),
        sampling.Asymmetric(),
        sampling.LogNormal(),
        pdf4lhc.Pdf4lhc(),
        averages.Average(),
        averages.BlueAverage(),
        cmc.Cmc(),
        weighted.Weighted(),
        affinity.Affinity(),
        mc2h.Mc2h(),
        Smpdf(),
        Meta(),
        bundle.Bundle(),
        profiling.Profiling(),
        reweighting.Reweighting(),
    ]
)
