"""Logs that people posted, with model-labelled causes. They are not part of the project."""

import csv

import pytest

from card.harness import ROOT
from explain.explaining import FIGURES, answer
from explain.test_pastes import wrapped

PUBLIC = ROOT.parent / "shared" / "data"


def expected(label):
    """A figure after ~ was printed to three digits."""
    if label.startswith("~"):
        return pytest.approx(int(label[1:]), rel=0.005)
    return int(label) if label else None


def cases_in(name):
    folder = PUBLIC / name
    if not folder.exists():
        pytest.skip(f"the public logs are not in {folder}")
    with (folder / "cases.tsv").open() as table:
        cases = list(csv.DictReader(table, delimiter="\t"))
    assert cases
    return [(case, (folder / f"{case['name']}.log").read_bytes()) for case in cases]


@pytest.mark.parametrize("folder", ["logs", "logs-2", "logs-3", "logs-4"])
def test_every_public_log_gets_its_label(folder):
    for case, text in cases_in(folder):
        found = answer(text)
        assert found["cause"] in [case["cause"], *case["also_defensible"].split(",")], case["name"]
        if "framework" in case:
            assert found["framework"] == (case["framework"] or None), case["name"]
        for name in set(FIGURES[2:]) & set(case):
            assert found[name] == expected(case[name]), (case["name"], name)
        if "first_fix" in case:
            assert found["fixes"][0]["id"] in case["first_fix"].split(","), case["name"]


@pytest.mark.parametrize("width", [80, 120])
def test_a_terminals_wrapping_changes_no_answer(width):
    def gist(text):
        found = answer(text)
        return [found[name] for name in (*FIGURES, "program", "phase", "available_bytes")]

    for case, text in cases_in("logs-2") + cases_in("logs-3"):
        assert gist(wrapped(width)(text.decode())) == gist(text), case["name"]
