"""Evaluation of a table that is in memory."""

from collections.abc import Iterator, Sequence

import numpy as np

from partonlab.arrays import Array
from partonlab.sets.base import PdfSet, Request
from partonlab.sets.lhapdf.layout import Evaluator, Layout


def scan_table(
    pdf: PdfSet,
    layout: Layout,
    table: Array,
    codes: Sequence[int],
    requests: Sequence[Request],
    extrapolate: bool,
) -> Iterator[Array]:
    """`PdfSet.scan` for a table [member, Q knot, flavour, x knot]."""
    evaluator = Evaluator(layout, pdf.extrapolator)
    present = [row for row, code in enumerate(codes) if code in layout.column_of]
    columns = [layout.column_of[codes[row]] for row in present]
    wanted = table if columns == list(range(table.shape[2])) else table[:, :, columns]
    members, q_knots, flavours, x_knots = wanted.shape
    flat = wanted.reshape(members, q_knots, flavours * x_knots)
    for x, q in requests:
        evaluator.require(pdf.name, x, q, extrapolate)
        knots = evaluator.knots_of(q)
        used = slice(knots[0], knots[-1] + 1)
        weights = evaluator.anchor_weights(q)[:, used]
        anchors = (weights @ flat[:, used]).reshape(members, len(weights), flavours, x_knots)
        found = evaluator.evaluate(anchors, x, q)
        if flavours == len(codes):
            yield found
        else:
            values = np.zeros((members, len(codes), len(x)))
            values[:, present] = found
            yield values
