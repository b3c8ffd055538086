"""How often a set's files are read."""

import numpy as np
import synthetic

from partonlab.api import API
from partonlab.files import InputFiles


def test_the_rules_of_members_come_from_an_earlier_scan(tmp_path, monkeypatch):
    pdf = API.pdf(pdf=str(synthetic.write_set(tmp_path / "set")))
    pdf.values([21], np.array([0.1]), pdf.domain.qmax)  # which does not need the lowest Q knot
    read = []
    monkeypatch.setattr(InputFiles, "read", lambda _, name: read.append(name))
    rules = pdf.scanner().rules()
    assert not read
    assert [each.layout for each in rules] == [pdf.layout] * pdf.members
