"""A table of the user's own is read as the grammar of docs/analysis.md says, or refused by its heading."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import synthetic
from hypothesis import given, settings
from hypothesis import strategies as st

from partonlab.api import API, InputError

VALUES = np.array([800.0, 400.0])
LUMINOSITY = {"lumi_channel": "gg", "nbins_m": 2, "mxmin": 100, "mxmax": 500}


def read(text, **keys):
    Path("mine.csv").write_text(text, encoding="utf-8")
    return API.measurement(measurement={"data": "mine.csv", "observable": LUMINOSITY, **keys}).data


def table(header, *cells):
    """The values come first, and every other column is constant."""
    return f"{header}\n" + "".join(",".join(map(str, [value, *cells])) + "\n" for value in VALUES)


@pytest.mark.parametrize(
    ("text", "keys", "sigma"),
    [
        (table("value,stat\npb,%", 1.5), {}, [12, 6]),
        (table("value,stat\n# [pb],[%]", 1.5), {}, [12, 6]),
        (table("value,stat\n---,---", 1.5), {}, 1.5),
        (table("Value (pb),% stat", 1.5), {}, [12, 6]),
        (table("value,stat_pct", 1.5), {}, [12, 6]),
        (table("value [pb],Stat. err. [pb]", 1.5), {}, 1.5),
        (table("value,statUp,statDown", 3, 5), {}, 4),
        (table("value,-stat,+stat", -3, 5), {}, 4),
        (table("value,stat,sysUp,sysDown", 3, 6, -2), {"correlated": []}, 5),
        (table("value,stat,sysUp,sysDown", 3, -1, -9), {"correlated": []}, 5),
        (table("value,total,stat", 5, 3), {"ignore": "stat"}, 5),
        (table("value,total,stat", 4, 3), {"headings": {"total": "sys"}, "correlated": []}, 5),
        (table("xsec,rel_stat", 0.015), {"headings": {"xsec": "value", "rel_stat": "stat [fraction]"}}, [12, 6]),
        (table("xsec,NNLO,stat\npb,pb,%", 7, 1.5), {"headings": {"xsec": "value", "NNLO": "ignore"}}, [12, 6]),
        (table("xsec,NNLO,stat", 7, 1.5), {"column": "xsec", "ignore": "NNLO"}, 1.5),
        (table("value,stat,jes", 3, 4), {"correlated": "jes"}, 5),
        (table("value,stat,u_a,u_b", 1, 2, 2), {"headings": {"u_*": "sys"}, "correlated": "sys"}, 3),
        (table("value,stat,a,b", 3, 6, 2), {"headings": {"a": "sys,j up", "b": "sys,j down"}, "correlated": "*"}, 5),
        (table("value [%],stat [absolute]", 1.5), {}, 1.5),
    ],
)
def test_what_is_read(text, keys, sigma):
    data = read(text, **keys)
    np.testing.assert_array_equal(data.values, VALUES)
    np.testing.assert_allclose(data.sigma, sigma)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (table("value,rel_stat", 0.02), {}, "columns .* are: 'rel_stat'"),
        (table("value,stat,rel_lumi", 1, 0.02), {"correlated": "rel_lumi"}, "are: 'rel_lumi'"),
        (table("value,stat,jesUp,jesDown", 1, 2, 2), {"correlated": ["jesUp", "jesDown"]}, "are: 'jesUp', 'jesDown'"),
        (table("value,stat,status", 1, 1), {"correlated": []}, "are: 'status'"),
        (table("xsec,NNLO,stat", 7, 1), {}, "are: 'xsec', 'NNLO'"),
        (table("value,low,high,stat", 7, 9, 1), {}, "are: 'low', 'high'"),
        (table("value,data,stat", 7, 1), {}, "needs one column of measured values, and has 2"),
        (table("value [pb],stat [fb]", 1), {}, r"'stat \[fb\]' is in 'fb' and the values are in 'pb'"),
        (table("value [pb],jes [fb]", 1), {"headings": {"jes [fb]": "stat"}}, "is in 'fb'"),
        (table("value [%],stat [%]", 1), {}, "may be in points or relative"),
        (table("value,stat,total", 4, 5), {"correlated": []}, '"total" stands for the whole'),
        (table("value,stat,sys,error", 4, 3, 5), {"correlated": []}, '"error" stands for the whole'),
        (table("value,stat_up", 1), {}, "an upper and a lower one"),
        (table("value,stat,stat", 1, 1), {}, "must be one column"),
        (table("value,stat,sys\nin percent", 1, 1), {}, r"mine\.csv:2: This line below the headings"),
        (table("value,stat", 1), {"headings": {"stta": "sys"}}, "no column of .* Did you mean 'stat'"),
        (table("value,stat", 1), {"headings": {"stat": "relative"}}, "'relative' says nothing"),
    ],
)
def test_what_is_refused(text, keys, message):
    with pytest.raises(InputError, match=message):
        read(text, **keys)


# The pieces of made-up headings. Those of the grammar come with what they mean; None is outside it.
NAMES = {"stat": 1, "Stat": 1, "stat_err": 1, "errStat": 1, "sys": 1, "SYST": 1, "sys2": 1, "lumi": 1, "error": 1}
NAMES |= dict.fromkeys(["status", "rel_stat", "stat_rel", "stat2", "sys_frac", "statvar", "sigma", "dy", "norm", "x"])
UNITS = {"": 1, " [pb]": 1, " [%]": VALUES / 100, " (%)": VALUES / 100, "%": VALUES / 100, " [fraction]": VALUES}
UNITS |= dict.fromkeys([" [fb]", " (rel)", " [pb^2]", " (x100)", " [‰]", "_permille"])
SIDES = {("",): 1, ("Up", "Down"): 1, ("_plus", "_minus"): 1, (" +", " -"): 1, ("_hi", "_lo"): 1}
SIDES |= dict.fromkeys([("_up",), ("_u", "_d"), ("_max", "_min"), ("P", "M"), ("_up", "_hi")])


@settings(max_examples=400)
@given(*map(st.sampled_from, map(list, (NAMES, UNITS, SIDES))), st.booleans())
def test_no_made_up_heading_is_read_otherwise_than_the_grammar_says(name, unit, sides, is_signed):
    header = ",".join(["value [pb]", *(f"{name}{side}{unit}" for side in sides)])
    cells = [2] if len(sides) == 1 else [3, -1 if is_signed else 1]
    if any(meaning is None for meaning in (NAMES[name], UNITS[unit], SIDES[sides])):
        with pytest.raises(InputError, match=name):
            read(table(header, *cells), correlated=[])
    else:
        np.testing.assert_allclose(read(table(header, *cells), correlated=[]).sigma, 2 * UNITS[unit])


def test_the_page_says_how_each_column_was_taken_for_every_measurement(run):
    synthetic.write_set("s", 21)
    central = API.predictions_table(pdf="s", observable=LUMINOSITY).central
    measurements = []
    for number in range(8):
        columns = {"bin": [1, 2], "value": central * (1 + number / 1e3), "stat [%]": 9, f"sys{number}": central / 50}
        pd.DataFrame(columns).to_csv(f"m{number}.csv", index=False)
        measurements.append({"data": f"m{number}.csv", "observable": LUMINOSITY, "correlated": "*"})
    assert run(f"pdf: {{update: s, measurements: {measurements}}}\nactions_: [sets_table]")[0] == 0
    page = Path("output/index.md").read_text().replace("\\", "").replace("&quot;", '"')
    for number in range(8):
        expected = (
            f'In m{number}.csv, "bin": names of bins; "value": the values; "stat": statistical uncertainty, relative, '
            f'uncorrelated; "sys{number}": systematic uncertainty, absolute, fully correlated and multiplicative.'
        )
        assert expected in page
