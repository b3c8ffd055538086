"""Small sets and fits for the tests, written without any of partonlab's code."""

from pathlib import Path

import numpy as np

X = np.concatenate([np.geomspace(1e-5, 0.1, 9)[:-1], np.linspace(0.1, 1, 7)])
BLOCKS = ([1.5, 2.0, 3.0, 4.5], [4.5, 10.0, 30.0, 100.0, 1000.0])
CODES = (-3, -2, -1, 21, 1, 2, 3)
FIT_CARD = """dataset_inputs:
- {dataset: ONE, frac: 0.75}
- {dataset: TWO, frac: 0.75}
datacuts: {q2min: 3.49, t0pdfset: T0}
theory: {theoryid: 40_000_000}
mcseed: 11
trvlseed: 22
nnseed: 33
genrep: true
parameters: {nodes_per_layer: [25, 20, 8]}
"""


def tables(members, seed=0, x=X, blocks=BLOCKS, codes=CODES, spread=0.1, draws=None):
    """[member, x, Q, flavour]: smooth shapes whose members differ linearly in `draws` [member, 4, flavour]."""
    draws = np.random.default_rng(seed).normal(size=(members, 4, len(codes))) if draws is None else draws
    q = np.concatenate(blocks)
    shape = x**-0.15 * np.abs(1 - x) ** 3
    modes = np.array([np.ones_like(x), np.log(x) / 8, np.sqrt(x), np.cos(np.log(x))])
    factors = 1 + spread * np.einsum("mkf,kx->mxf", draws, modes)
    size = np.array([2.0 if code in (0, 21) else 0.3 + 0.04 * code for code in codes])
    return (shape[:, None] * size * factors)[:, :, None] * (1 + 0.1 * np.log(q))[:, None]


def member_text(table, x=X, blocks=BLOCKS, codes=CODES, header="", number="{:.8e}"):
    lines, first = [f"PdfType: replica\n{header}Format: lhagrid1", "---"], 0
    for block in blocks:
        lines += [" ".join(map(repr, map(float, knots))) for knots in (x, block)] + [" ".join(map(str, codes))]
        rows = table[:, first : first + len(block)].reshape(-1, len(codes))
        lines += [" ".join(map(number.format, row)) for row in rows.tolist()] + ["---"]
        first += len(block)
    return "\n".join(lines) + "\n"


def write_set(
    folder, members=6, seed=0, x=X, blocks=BLOCKS, codes=CODES, values=None, headers=None, number="{:.8e}", **keys
):
    """A key set to None is left out of the .info."""
    folder = Path(folder)
    folder.mkdir(parents=True)
    values = tables(members, seed, x, blocks, codes) if values is None else values
    scales = [1.5, 2.0, 4.5, 4.5, 10.0, 91.1876, 1000.0]
    info = {
        "SetDesc": f"synthetic {seed}", "Format": "lhagrid1", "DataVersion": 1, "NumMembers": len(values),
        "Particle": 2212, "Flavors": list(codes), "OrderQCD": 1, "ErrorType": "replicas", "XMin": x[0], "XMax": 1,
        "QMin": blocks[0][0], "QMax": blocks[-1][-1], "AlphaS_MZ": 0.118, "AlphaS_OrderQCD": 1, "AlphaS_Type": "ipol",
        "AlphaS_Qs": scales, "AlphaS_Vals": [0.35, 0.3, 0.22, 0.221, 0.18, 0.118, 0.088],
    } | keys  # fmt: skip
    text = "".join(f"{key}: {value}\n" for key, value in info.items() if value is not None)
    (folder / f"{folder.name}.info").write_text(text, encoding="utf-8")
    for member, table in enumerate(values):
        header = headers[member] if headers else ""
        (folder / f"{folder.name}_{member:04d}.dat").write_text(member_text(table, x, blocks, codes, header, number))
    return str(folder)


def write_fit(folder, numbers, nnseed, rho=0.6, card=FIT_CARD):
    """An n3fit folder after postfit. Fits with different `nnseed` have the S-correlation `rho` everywhere."""
    folder, numbers = Path(folder), sorted(numbers, key=str)
    data = np.array([np.random.default_rng(number).normal(size=(4, len(CODES))) for number in numbers])
    own = np.random.default_rng([nnseed, 1]).normal(size=data.shape)
    values = tables(len(numbers), draws=rho**0.5 * data + (1 - rho) ** 0.5 * own)
    lhapdf = folder / "postfit" / folder.name
    headers = ["", *(f"FromMCReplica: {number}\n" for number in numbers)]
    write_set(
        lhapdf, values=np.concatenate([values.mean(axis=0)[None], values]), headers=headers, SetDesc=f"fit {nnseed}"
    )
    for member, number in enumerate(numbers, 1):
        target = folder / "nnfit" / f"replica_{number}" / f"{folder.name}.dat"
        target.parent.mkdir(parents=True)
        link = lhapdf / f"{folder.name}_{member:04d}.dat"
        link.rename(target)
        link.symlink_to(f"../../nnfit/replica_{number}/{target.name}")
    (folder / "filter.yml").write_text(card.replace("nnseed: 33", f"nnseed: {nnseed}"))
    return str(folder)
