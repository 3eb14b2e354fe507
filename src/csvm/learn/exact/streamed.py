"""-k with an exact kernel, on rows in blocks: sort them by cluster on disk, then fit each."""

from dataclasses import replace
from functools import partial

import numpy as np

from csvm.base.blocks.scratch import pickled_bytes
from csvm.base.memory import require_memory
from csvm.base.parallel import distributed_map, job_count, spans
from csvm.base.progress import stage
from csvm.learn.exact.clusters import Cells, fit_cell, in_all_classes, present_classes
from csvm.learn.exact.probability import pairwise_sigmoids
from csvm.learn.exact.settings import ExactSettings
from csvm.learn.large.runs import Runs
from csvm.learn.learner import Fit
from csvm.learn.problem import Problem
from csvm.model.local_kernel import LocalKernelMachine
from csvm.model.machine import Machine
from csvm.rows import DenseRows, SparseRows

_CELL, _PLACE, _AT_HOME, _TARGET, _WEIGHT, _CLASS, _GROUP = range(7)
_COPIES = 6  # Of a cluster's rows, while it is fitted.

Tested = tuple[Problem, np.ndarray]
"""Some rows, without their features, and their table of held-out scores."""


def fit_streamed(cells: Cells, settings: ExactSettings) -> Fit:
    """`cells` are those of the sample."""
    sample, count = cells.problem, len(cells.members)
    runs, machines, tested = _sorted(cells), list[Machine](), list[Tested]()
    sizes = runs.cut(np.arange(count + 1))
    largest = _COPIES * sizes.max() * sample.nbytes / len(sample)
    require_memory(largest, f"a cluster of {sizes.max()} rows", "Raise -k or --memory.")
    present, stored = np.empty_like(cells.blank.present), 0
    with stage("Training") as advance:
        for batch in spans(count, 2 * job_count()):
            parts = [_cell(cells, runs, cell) for cell in range(count)[batch]]
            present[batch] = [present_classes(part) for part, _ in parts]
            for machine, scored in distributed_map(_fit, settings, parts):
                machines.append(machine)
                stored += pickled_bytes(machine)
                tested += [scored] if scored else []
            # The clusters so far foretell the rest, so a refusal comes early.
            rest = stored * (sizes.sum() / max(sizes[: batch.stop].sum(), 1) - 1)
            way_out = "Raise --memory, or use --map nystroem."
            require_memory(rest, "the remaining support vectors", way_out)
            advance(len(parts) / count)
    fit = replace(cells.blank, present=present, machines=tuple(machines))
    found = cells.as_fit(fit, settings)
    if tested:
        bare, tables = zip(*tested, strict=True)
        fields = {
            name: np.concatenate([getattr(part, name) for part in bare])
            for name in ("targets", "row_weights", "classes")
        }
        joined = replace(bare[0], **fields)
        found.calibration = pairwise_sigmoids(joined, np.vstack(tables), settings.asked.balanced)
    return found


def _sorted(cells: Cells) -> Runs:
    assert cells.problem.whole
    runs = Runs(_GROUP + 1)
    for rows, records in cells.problem.whole.map(partial(_in_two_cells, cells.blank)):
        records[:, _PLACE] += runs.rows
        runs.add(rows, records)
    return runs


def _in_two_cells(blank: LocalKernelMachine, block: Problem) -> tuple[SparseRows, np.ndarray]:
    blank.kernel.check_rows(block.rows)
    cells = blank.centres.nearest(blank.space.points(blank.columns.apply(block.rows)), 2).ravel()
    places = np.arange(len(cells))
    groups = np.zeros(len(block)) if block.groups is None else block.groups.view(np.float64)
    fields = np.column_stack([block.targets, block.row_weights, block.classes, groups])
    records = np.column_stack([cells, places, places % 2 == 0, fields[places // 2]])
    return block.rows.to_sparse()[places // 2], records


def _cell(cells: Cells, runs: Runs, cell: int) -> tuple[Problem, np.ndarray]:
    """Its rows, and which are tested: at home there, and in all about as many as the sample."""
    sample, (rows, records) = cells.problem, runs.gather(cell, cell + 1, _PLACE)
    at_home, targets, weights, classes, groups = np.ascontiguousarray(records[:, _AT_HOME:].T)
    part = Problem(
        sample.task, rows, targets, weights, sample.labels, classes.astype(np.int64),
        sample.class_weights, None if sample.groups is None else groups.view(np.int64),
    )  # fmt: skip
    if not (weighted := part.weights > 0).any():
        return sample.part(cells.members[cell]), np.zeros(0, np.int64)
    part, homes = part.part(np.flatnonzero(weighted)), np.flatnonzero(at_home[weighted])
    return part, homes[:: max(sample.size // len(sample), 1)]


def _fit(
    settings: ExactSettings, cell: tuple[Problem, np.ndarray]
) -> tuple[Machine, Tested | None]:
    part, tested = cell
    answer = fit_cell(part, settings)
    if not settings.calibrates:
        return answer.machine, None
    bare = replace(part, rows=DenseRows(np.zeros((len(part), 0)))).part(tested)
    return answer.machine, (bare, in_all_classes(part, answer.held_out)[tested])
