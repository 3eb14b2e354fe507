"""Advice on running out of memory names only options that the command has."""

import pytest

from csvm.base.memory import require_memory
from csvm.cli import info, linear, predict, running, train


def advice(module, failure, monkeypatch, capsys):
    monkeypatch.setattr(module.command, "callback", lambda **given: failure())
    files = ["a", "b", "c"] if module is predict else ["a"]
    assert running._status_of(module.command, files) == 1
    return capsys.readouterr().err.strip().rpartition(". ")[2]


@pytest.mark.parametrize(
    ("module", "way_out", "told"),
    [
        (train, "Lower -k, --components or --hash-bits.", "Lower -k, --components or --hash-bits."),
        (linear, "Lower -k, --components or --hash-bits.", "Lower --hash-bits."),
        (predict, "Lower -d, raise --min-support, or use --map nystroem.", "Lower --jobs."),
        (info, "Lower --components.", "Free some memory, or use a machine that has more."),
        (info, "Raise ulimit -v.", "Raise ulimit -v."),
    ],
)
def test_a_refusal_is_reworded(module, way_out, told, monkeypatch, capsys):
    def refuse():
        require_memory(1e18, "it", way_out)

    assert advice(module, refuse, monkeypatch, capsys) == told


@pytest.mark.parametrize(("module", "named"), [(train, True), (linear, False), (predict, False)])
def test_a_failed_allocation(module, named, monkeypatch, capsys):
    told = advice(module, lambda: bytearray(1 << 60), monkeypatch, capsys)
    assert told.endswith("--jobs.")
    assert ("-k" in told) == ("--components" in told) == named
