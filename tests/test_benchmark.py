"""From made-up runs, through the CSV, to the manual's tables."""

import sys
import sysconfig
import venv
from pathlib import Path

import pytest

if sys.platform != "linux":
    pytest.skip("The benchmark needs Linux.", allow_module_level=True)

from benchmarks import jobs
from benchmarks.cases import ALTERNATIVES, Case, in_running_order
from benchmarks.compare import Results
from benchmarks.datasets import PACKAGED, Dataset
from benchmarks.jobs import api, catboost, command, csvm, estimator, liblinear, libsvm, lightgbm
from benchmarks.measure import FAILED, STOPPED, Run
from benchmarks.publish import pages, sheet, tables


@pytest.fixture
def rows(tmp_path):
    boosters = lightgbm(False), catboost(False)
    cases = [
        Case(ALTERNATIVES, "a", api(), boosters, "calls"),
        Case("mode", "a", csvm(), (liblinear(), libsvm()), speedup=5),
        Case("mode", "b", csvm(), (liblinear(), libsvm())),
        Case("broken", "b", csvm("-x"), (liblinear(),)),
    ]
    runs = [
        Run("a", api().label, calls=1, score=0.905),
        Run("a", boosters[0].label, calls=0.5, score=0.955),
        Run("a", boosters[1].label, STOPPED, 45, calls=44),
        *(Run("a", "csvm", whole=seconds, score=0.9) for seconds in (1, 2, 9)),
        Run("a", "LIBLINEAR", whole=0.1, score=0.7),  # Too inaccurate to be the rival.
        Run("a", "LIBSVM", whole=1, score=0.9),
        Run("b", "csvm", whole=1, score=0.9),
        Run("b", "LIBLINEAR", whole=0.1, score=0.7),
        Run("b", "LIBSVM", STOPPED, 8),
        Run("b", "csvm -x", FAILED, 1),
    ]
    datasets = {
        name: Dataset(name, Path(), Path(), 1, 1000, 2, False, source=PACKAGED) for name in "ab"
    }
    sheet.write(tmp_path / "sheet", sheet.rows_for(cases, Results(runs), datasets))
    return sheet.read(tmp_path / "sheet")


def test_a_stopped_rival_makes_the_mean_a_bound(rows):
    assert "| mode | LIBSVM | 2 | over 2.0 | 0.5 | over 8.0 | +0.0 |" in tables.modes(rows)
    assert "| 90.5 in 1.0 s | not run | not run | 95.5 in 0.5 s | over 44 s |" in tables.headline(
        rows
    )


def test_losses_and_failures_are_shown(rows):
    assert "1 of 2 cases" in tables.slower(rows)
    assert "| 90.5 in 1.0 s | LightGBM | 95.5 in 0.5 s |" in tables.less_accurate(rows)
    assert "| LightGBM | 2.00 | 2.0 | 0 of 1 |" in tables.boosting(rows)
    assert "| broken | b | failed |" in tables.alone(rows)
    assert [row.goal_missed for row in rows if row.goal_missed] == ["5x", "failed"]


def test_a_short_run_has_the_readmes_cases_and_some_of_each_topic():
    topics = [*"aaaa", *"bb", "c", ALTERNATIVES, ALTERNATIVES]
    ordered = in_running_order([Case(topic, "data", csvm()) for topic in topics])
    assert [case.topic for case in ordered] == [ALTERNATIVES, ALTERNATIVES, *"abcaaba"]


def test_a_case_is_covered_once_every_installed_peer_was_tried():
    case = Case("mode", "a", csvm(), (command("sh"), command("no-such-peer")))
    assert not Results([Run("a", "csvm")]).cover(case)
    assert Results([Run("a", "csvm"), Run("a", "sh", STOPPED)]).cover(case)


def test_a_peer_may_live_in_another_interpreter(tmp_path, monkeypatch):
    venv.create(tmp_path, symlinks=True)
    record = Path(sysconfig.get_path("purelib", vars={"base": tmp_path}), "far_peer-1.dist-info")
    record.mkdir()
    (record / "METADATA").write_text("Name: far_peer\nVersion: 1\n")
    monkeypatch.setattr(jobs, "PYTHON_PEERS", ("Far-Peer", "scikit-learn"))
    monkeypatch.delenv("PEERS_PYTHON", raising=False)
    assert not estimator("Far-Peer", "").installed
    monkeypatch.setenv("PEERS_PYTHON", python := str(tmp_path / "bin/python"))
    assert estimator("Far-Peer", "").installed
    interpreters = [estimator(tool, "").commands[0][0] for tool in jobs.PYTHON_PEERS]
    assert interpreters == [python, sys.executable]


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_every_table_of_a_page_can_be_generated(page, rows):
    once = pages.filled(page.read_text(), rows)
    assert "95.5 in 0.5 s" in once and pages.filled(once, rows) == once
