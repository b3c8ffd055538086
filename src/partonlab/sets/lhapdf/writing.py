"""Writing any set in LHAPDF's format, one member at a time."""

import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
import yaml

from partonlab.arrays import Array
from partonlab.errors import InputError
from partonlab.files import in_threads, sha256
from partonlab.sets.base import PdfSet
from partonlab.sets.coupling import Couplings, scales_of_knots
from partonlab.sets.derived import DerivedSet
from partonlab.sets.lhapdf.formatting import format_rows
from partonlab.sets.lhapdf.interpolation import blocks_of
from partonlab.sets.lhapdf.knots import writing_knots
from partonlab.sets.lhapdf.layout import Domain
from partonlab.sets.theory import physics_keys

# A written set's summary has one sum for each of these ranges of x.
_X_REGIONS = (0, 1e-3, 0.1, np.inf)


@dataclass(frozen=True)
class WrittenSet:
    """What a report and its archive keep of a set that was written."""

    name: str
    checksums: dict[str, str]  # by file name
    # A few numbers for each member, from which a rerun tells rounding from a real change.
    summary: dict[str, Array]
    domain: Domain


def check_set_name(name: str) -> str:
    """Refuse a name that could not be a folder's, or that would lead out of one."""
    if not re.fullmatch(r"\w[\w.+-]{0,119}", name):
        raise InputError(
            f"'{name}' cannot name a set: use up to 120 letters, digits and _ . + -, a letter or digit first."
        )
    return name


def _yaml(keys: Mapping[str, Any]) -> bytes:
    """A header. LHAPDF wants one line a key, which only lists in flow style give."""
    lines = (
        yaml.dump(
            {key: value},
            Dumper=yaml.CSafeDumper,
            default_flow_style=None if isinstance(value, list) else False,
            width=2**30,
        )
        for key, value in keys.items()
    )
    return "".join(lines).encode()


def _coupling_keys(couplings: Couplings, member: int) -> dict[str, Any]:
    """The header keys of one member's α_s."""
    return {
        "AlphaS_MZ": float(f"{couplings.at_z[member]:.12g}"),
        "AlphaS_Qs": list(couplings.knots[member]),
        "AlphaS_Vals": [float(f"{value:.12g}") for value in couplings.values[member]],
    }


def _error_keys(pdf: PdfSet) -> dict[str, Any]:
    """The header keys that say how the members express an uncertainty."""
    weights = pdf.errors.weights
    if weights is not None:
        # LHAPDF refuses uncertainties for a type that it does not know, rather than ignore the weights.
        return {"ErrorType": "weighted_replicas", "ReplicaWeights": weights.tolist()}
    keys: dict[str, Any] = {"ErrorType": str(pdf.info.get("ErrorType", pdf.kind)).lower()}
    if pdf.kind != "replicas" and "ErrorConfLevel" in pdf.info:
        keys["ErrorConfLevel"] = float(pdf.info["ErrorConfLevel"])
    return keys


def _set_keys(pdf: PdfSet, x: Array, q: Array, remarks: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of the .info file, but for the table of α_s."""
    steps = [str(step.definition) for step in pdf.ancestry() if isinstance(step, DerivedSet)]
    description = f"{steps[0]}." if steps else str(pdf.info.get("SetDesc", pdf.name))
    if pdf.is_toy and steps:
        description = f"Made from toy fits; not for physics. {description}"
    origins = [
        f"{source.name}: {source.info.get('Authors', 'authors not given')} "
        f"({source.info.get('Reference', 'no reference')})"
        for source in pdf.ancestry()
        if source.files
    ]
    return {
        "SetDesc": " ".join(f"{description} {remarks.get('Warning', '')}".split()),
        "WrittenBy": "partonlab",
        **({"Derivation": steps} if steps else {}),
        **({"Sources": [" ".join(origin.split()) for origin in origins]} if origins else {}),
        **({"Toy": True} if pdf.is_toy else {}),
        **remarks,
        "Format": "lhagrid1",
        "DataVersion": 1,
        "NumMembers": pdf.members,
        **_error_keys(pdf),
        "Flavors": list(pdf.flavours),
        "XMin": float(x[0]),
        "XMax": float(x[-1]),
        "QMin": float(q[0]),
        "QMax": float(q[-1]),
        "ForcePositive": 0,
        **physics_keys([pdf]),
        **(pdf.provenance.as_info() if pdf.provenance else {}),
        "AlphaS_Type": "ipol",
    }


def _spill(pdf: PdfSet, x: Array, q: Array, scratch: IO[bytes]) -> dict[str, Array]:
    """Evaluation goes by scale and files go by member, so the table passes through a scratch file.

    Returns each member's sums over the knots, by region of x and by flavour. Summing |x·f| + x·f/2 sees a change
    of sign, yet nothing cancels.
    """
    by_x = np.zeros((pdf.members, len(x)))
    by_flavour = np.zeros((pdf.members, len(pdf.flavours)))
    for values in pdf.scan(pdf.flavours, [(x, scale) for scale in scales_of_knots(q.tolist())]):
        values[0] = pdf.errors.central(values)
        sizes = np.abs(values) + values / 2
        by_x += sizes.sum(axis=1)
        by_flavour += sizes.sum(axis=2)
        scratch.write(np.ascontiguousarray(values).data)
    scratch.flush()
    regions = {
        f"x_{low:g}_to_{high:g}": by_x[:, (low < x) & (x <= high)].sum(axis=1) for low, high in pairwise(_X_REGIONS)
    }
    return regions | {f"flavour_{code}": sums for code, sums in zip(pdf.flavours, by_flavour.T, strict=True)}


def _blocks(table: Array, x: Array, q: Array, codes: tuple[int, ...]) -> bytes:
    """The text of a member's blocks, from its table [x knot, Q knot, flavour]."""
    x_line = " ".join(map(repr, x.tolist()))
    codes_line = " ".join(map(str, codes))
    parts = []
    for block in blocks_of(q):
        q_line = " ".join(map(repr, q[block].tolist()))
        parts.append(f"{x_line}\n{q_line}\n{codes_line}".encode())
        parts.append(format_rows(table[:, block].reshape(-1, len(codes))))
        parts.append(b"\n---\n")
    return b"".join(parts)


def _described(pdf: PdfSet, couplings: Couplings) -> dict[str, Array]:
    """What the headers say of each member, for the summary."""
    errors = pdf.errors
    weights = np.zeros(pdf.members)
    if errors.count:
        weights[1 : errors.count + 1] = errors.probabilities
    return {
        "alphas_mz": couplings.at_z,
        "weight": weights,
        "error_scale": np.full(pdf.members, errors.to_one_sigma),
        "error_type": np.full(pdf.members, _error_keys(pdf)["ErrorType"]),
    }


def write_lhapdf(pdf: PdfSet, folder: Path, remarks: Mapping[str, Any] | None = None) -> WrittenSet:
    """Write the set into a new folder, whose name it takes. The caller moves it into place when whole."""
    name = folder.name
    x, q = writing_knots(pdf)
    couplings = pdf.couplings()
    errors = pdf.errors
    data_replicas = pdf.data_replicas() if errors.is_monte_carlo else None
    shared_coupling = _coupling_keys(couplings, 0)
    slab_bytes = 8 * len(pdf.flavours) * len(x)  # of one member at one scale
    folder.mkdir(parents=True)

    def save(file: str, content: bytes) -> tuple[str, str]:
        (folder / file).write_bytes(content)
        return file, sha256(content)

    def member_header(member: int) -> bytes:
        keys: dict[str, Any] = {"PdfType": "central"}
        if 0 < member <= errors.count:
            keys["PdfType"] = "replica" if errors.is_monte_carlo else "error"
            if data_replicas is not None:
                keys["FromMCReplica"] = int(data_replicas[member - 1])
        keys["Format"] = "lhagrid1"
        own_coupling = _coupling_keys(couplings, member)
        if own_coupling != shared_coupling:
            keys |= own_coupling
        return _yaml(keys) + b"---\n"

    def computed_blocks(member: int) -> bytes:
        offsets = [slab_bytes * (knot * pdf.members + member) for knot in range(len(q))]
        slabs = b"".join(os.pread(scratch.fileno(), slab_bytes, offset) for offset in offsets)
        table = np.frombuffer(slabs).reshape(len(q), len(pdf.flavours), len(x))
        try:
            return _blocks(table.transpose(2, 0, 1), x, q, pdf.flavours)
        except ValueError as error:
            raise InputError(f"Cannot write member {member} of {name}: {error}.") from None

    def write_member(member: int) -> tuple[str, str]:
        copied = pdf.member_blocks(member) if member > 0 else None
        return save(f"{name}_{member:04d}.dat", member_header(member) + (copied or computed_blocks(member)))

    with tempfile.TemporaryFile(dir=folder) as scratch:
        sums = _spill(pdf, x, q, scratch)
        checksums = in_threads(write_member, range(pdf.members))
    checksums.append(save(f"{name}.info", _yaml(_set_keys(pdf, x, q, remarks or {}) | shared_coupling)))
    return WrittenSet(name, dict(checksums), sums | _described(pdf, couplings), pdf.domain)
