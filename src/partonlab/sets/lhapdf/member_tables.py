"""The tables of computed members, one member at a time, without holding them all in memory."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np

from partonlab.arrays import Array
from partonlab.sets.expansion import knot_requests
from partonlab.sets.lhapdf.plan import Batch

# From a slice of a batch's members to their tables [member, x knot, Q knot, flavour], the order of a file.
Tables: TypeAlias = Callable[[slice], Array]

_BASIS_BYTES = 150_000_000


@contextmanager
def member_tables(batch: Batch, scratch_folder: Path) -> Iterator[Tables]:
    """Gives a function that threads may call."""
    layout = batch.layout
    basis_size = sum(len(term.members) for term in batch.expansion.terms)
    basis_bytes = 8 * basis_size * len(layout.x) * len(layout.q) * len(layout.codes)
    if batch.is_exact and basis_size < len(batch.members) and basis_bytes <= _BASIS_BYTES:
        yield _from_basis(batch)
    else:
        with _spilled(batch, scratch_folder) as tables:
            yield tables


def _from_basis(batch: Batch) -> Tables:
    """Many members made from few, such as the replicas of a Hessian set, are combined as they are written."""
    layout = batch.layout
    terms = batch.expansion.terms
    matrix = np.hstack([term.matrix.toarray() for term in terms])
    basis = np.empty((matrix.shape[1], len(layout.x), len(layout.q), len(layout.codes)))
    scans = [term.scan_members(layout.codes, knot_requests(layout)) for term in terms]
    for knot, parts in enumerate(zip(*scans, strict=True)):
        basis[:, :, knot] = np.concatenate(parts).swapaxes(1, 2)
    return lambda members: np.tensordot(matrix[members], basis, axes=1)


@contextmanager
def _spilled(batch: Batch, scratch_folder: Path) -> Iterator[Tables]:
    """Evaluation goes by scale and files go by member, so the tables pass through a scratch file."""
    layout = batch.layout
    count = len(batch.members)
    slab_bytes = 8 * len(layout.codes) * len(layout.x)  # of one member at one scale

    def tables(members: slice) -> Array:
        start, stop, _ = members.indices(count)
        found = np.empty((stop - start, len(layout.x), len(layout.q), len(layout.codes)))
        for knot in range(len(layout.q)):
            slabs = os.pread(scratch.fileno(), slab_bytes * len(found), slab_bytes * (knot * count + start))
            found[:, :, knot] = np.frombuffer(slabs).reshape(len(found), len(layout.codes), -1).swapaxes(1, 2)
        return found

    with tempfile.TemporaryFile(dir=scratch_folder) as scratch:
        for values in batch.expansion.evaluator(layout.codes, reused=not batch.is_exact).scan(knot_requests(layout)):
            scratch.write(np.ascontiguousarray(values).data)
        scratch.flush()
        yield tables
