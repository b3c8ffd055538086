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

_X_REGIONS = (0, 1e-3, 0.1, np.inf)


@dataclass(frozen=True)
class WrittenSet:
    name: str
    checksums: dict[str, str]  # by file name
    # A few numbers for each member, from which a rerun tells rounding from a real change.
    summary: dict[str, Array]
    domain: Domain


def check_set_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,119}", name):
        raise InputError(
            f"'{name}' cannot name a set: use up to 120 letters, digits and _ . + -, a letter or digit first."
        )
    return name


def _yaml(keys: Mapping[str, Any]) -> bytes:
    # LHAPDF wants one line a key, which only lists in flow style give.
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
    return {
        "AlphaS_MZ": float(f"{couplings.at_z[member]:.12g}"),
        "AlphaS_Qs": list(couplings.knots[member]),
        "AlphaS_Vals": [float(f"{value:.12g}") for value in couplings.values[member]],
    }


def _error_keys(pdf: PdfSet) -> dict[str, Any]:
    if (weights := pdf.errors.weights) is not None:
        # LHAPDF refuses uncertainties for a type that it does not know, rather than ignore the weights.
        return {"ErrorType": "weighted_replicas", "ReplicaWeights": weights.tolist()}
    keys: dict[str, Any] = {"ErrorType": str(pdf.info.get("ErrorType", pdf.kind)).lower()}
    if pdf.kind != "replicas" and "ErrorConfLevel" in pdf.info:
        keys["ErrorConfLevel"] = float(pdf.info["ErrorConfLevel"])
    return keys


def _set_keys(pdf: PdfSet, x: Array, q: Array, remarks: Mapping[str, Any]) -> dict[str, Any]:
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
    by_x, by_flavour = np.zeros((pdf.members, len(x))), np.zeros((pdf.members, len(pdf.flavours)))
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


def write_lhapdf(pdf: PdfSet, folder: Path, remarks: Mapping[str, Any] | None = None) -> WrittenSet:
    """Write the set into a new folder, whose name it takes. The caller moves it into place when whole."""
    name, (x, q), couplings, errors = folder.name, writing_knots(pdf), pdf.couplings(), pdf.errors
    data_replicas = pdf.data_replicas() if errors.is_monte_carlo else None
    shared = _coupling_keys(couplings, 0)
    x_line, codes_line = " ".join(map(repr, x.tolist())), " ".join(map(str, pdf.flavours))
    heads = [(b, f"{x_line}\n{' '.join(map(repr, q[b].tolist()))}\n{codes_line}".encode()) for b in blocks_of(q)]
    slab = 8 * len(pdf.flavours) * len(x)
    folder.mkdir(parents=True)

    def save(file: str, content: bytes) -> tuple[str, str]:
        (folder / file).write_bytes(content)
        return file, sha256(content)

    def blocks(member: int) -> bytes:
        parts = [os.pread(scratch.fileno(), slab, slab * (knot * pdf.members + member)) for knot in range(len(q))]
        table = np.frombuffer(b"".join(parts)).reshape(len(q), len(pdf.flavours), len(x)).transpose(2, 0, 1)
        try:
            rows = [format_rows(table[:, block].reshape(-1, len(pdf.flavours))) for block, _ in heads]
        except ValueError as error:
            raise InputError(f"Cannot write member {member} of {name}: {error}.") from None
        return b"".join(part for (_, head), text in zip(heads, rows, strict=True) for part in (head, text, b"\n---\n"))

    def write_member(member: int) -> tuple[str, str]:
        is_core = 0 < member <= errors.count
        lines = f"PdfType: {('replica' if errors.is_monte_carlo else 'error') if is_core else 'central'}\n"
        if is_core and data_replicas is not None:
            lines += f"FromMCReplica: {data_replicas[member - 1]}\n"
        own = _coupling_keys(couplings, member)
        head = f"{lines}Format: lhagrid1\n".encode() + (_yaml(own) if own != shared else b"") + b"---\n"
        return save(f"{name}_{member:04d}.dat", head + ((member and pdf.member_blocks(member)) or blocks(member)))

    with tempfile.TemporaryFile(dir=folder) as scratch:
        sums = _spill(pdf, x, q, scratch)
        checksums = in_threads(write_member, range(pdf.members))
    checksums.append(save(f"{name}.info", _yaml(_set_keys(pdf, x, q, remarks or {}) | shared)))
    weights = np.zeros(pdf.members)
    weights[1 : errors.count + 1] = errors.probabilities if errors.count else ()
    described = {
        "alphas_mz": couplings.at_z,
        "weight": weights,
        "error_scale": np.full(pdf.members, errors.to_one_sigma),
    }
    described["error_type"] = np.full(pdf.members, _error_keys(pdf)["ErrorType"])
    return WrittenSet(name, dict(checksums), sums | described, pdf.domain)
