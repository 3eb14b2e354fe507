"""From a stream of rows to a problem: in memory if it fits, and otherwise in blocks on disk."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from csvm.base.errors import CsvmError, muted
from csvm.base.memory import return_freed_memory
from csvm.base.parallel import narrowed, thread_map
from csvm.files.table import Table, joined_tables
from csvm.learn.footprint import WORKING_BYTES, Footprint
from csvm.learn.large.bound import Bound, bound_of
from csvm.learn.modes import learner_for
from csvm.learn.options import Options, seed_of, size_words
from csvm.learn.pose import check_labels, pose
from csvm.learn.problem import Problem
from csvm.learn.train import resolve
from csvm.model.model import CLASSIFY
from csvm.rows import Rows
lazy from csvm.learn.large.source import Part, Source

_MOST_SAMPLED = 500_000  # More rows teach the steps and the trees nothing more.
_FEWEST_SAMPLED = 256
_SAMPLE_SHARE = 0.65  # Of the room. Blocks pass through the rest.

Weights = Callable[[int], np.ndarray]
"""Gives the weights of the next so many rows; and for 0, checks that none are left."""


class Intake(NamedTuple):
    problem: Problem
    options: Options  # With the bound, if the model depends on it.
    table: Table  # The problem's own rows.
    # Quoted, or making the class would import them.
    source: "Source | None" = None  # If those are only a sample,  # noqa: UP037
    sample: "Part | None" = None  # and here are their records.  # noqa: UP037


@contextmanager
def taken_in(
    tables: Iterator[Table],
    options: Options,
    bound: Bound,
    weights: Weights | None = None,
    groups: Callable[[Table], np.ndarray] | None = None,
    obstacle: str | None = None,
) -> Iterator[Intake]:
    """Work inside takes no more threads than the bound has room for, and refusals name lines.

    `obstacle` is the caller's reason why blocks will not do, as `Learner.obstacle` words it.
    """
    obstacle = obstacle or learner_for(options).obstacle(options)
    held, size = [], 0
    for table in tables:
        held.append(table)
        if size > (bound.room if obstacle and not bound.asked else bound.held_bytes):
            break
        size += table.nbytes
    else:
        held = [table := joined_tables(held)]
        own = weights(len(table)) if weights else None
        _check_end(weights)
        with table.naming_lines():
            problem = pose(table.rows, table.labels, options, own, groups and groups(table))
            if plan := _plan_in_memory(problem, options, bound, obstacle):
                options, need = plan
                side_by_side = options.folds or options.tune or options.probability
                with narrowed(bound.threads(need if side_by_side else 0)):
                    yield Intake(problem, options, table)
                return
        weights = None if own is None else _in_turn(own)
        del problem
    del table
    _refuse(obstacle, bound)
    source = _spilled(_draining(held, tables), options, bound, weights, groups)
    intake = _sampled(source, _with_bound(options, bound), bound.steady())
    each = 2 * bound.block_bytes / (1 - _SAMPLE_SHARE)
    with intake.table.naming_lines(), narrowed(bound.threads(each)):
        yield intake


@contextmanager
def taken_in_memory(
    rows: Rows,
    targets: np.ndarray,
    options: Options,
    weights: np.ndarray | None,
    groups: np.ndarray | None,
) -> Iterator[Intake]:
    """Likewise for a caller's own rows, which may leave too little room for the work on them."""
    qids = np.broadcast_to(np.int64(-1), len(rows)) if groups is None else groups
    tables = iter([Table("", rows, targets, qids, np.arange(len(rows)))])  # type: ignore[arg-type]
    sides = (
        None if weights is None else _in_turn(weights),
        None if groups is None else attrgetter("qids"),
    )
    with bound_of(options) as bound, taken_in(tables, options, bound, *sides) as intake:
        yield intake


def _check_end(weights: Weights | None) -> None:
    if weights:
        weights(0)


def _in_turn(weights: np.ndarray) -> Weights:
    def take(count: int) -> np.ndarray:
        nonlocal weights
        some, weights = weights[:count], weights[count:]
        return some

    return take


def _draining(held: list[Table], more: Iterator[Table]) -> Iterator[Table]:
    return chain((held.pop(0) for _ in range(len(held))), more)


def _refuse(obstacle: str | None, bound: Bound) -> None:
    if obstacle:
        raise CsvmError(
            f"the rows need more than {size_words(bound.size)} of memory, and {obstacle}"
        )


def _footprint(problem: Problem, options: Options) -> Footprint:
    if problem.has_one_class:
        return Footprint.of(problem, copies=2)
    with muted(), np.errstate(all="ignore"):
        learner, options = resolve(problem, options)
        return learner.footprint(problem, options)


def _with_bound(options: Options, bound: Bound) -> Options:
    """As if the bound had been asked for. The kernel cache follows it, and so the model does."""
    return options if bound.asked else replace(options, memory=size_words(bound.steady().size))


def _room_for_sample(fixed: float, bound: Bound) -> float:
    return _SAMPLE_SHARE * bound.room - (fixed - WORKING_BYTES)  # The blocks' share covers those.


def _plan_in_memory(
    problem: Problem, options: Options, bound: Bound, obstacle: str | None
) -> tuple[Options, float] | None:
    """The options to fit held rows by, and their need; or None if they are to go in blocks.

    A need is an upper estimate. So unless --memory forbids it, what blocks cannot do is tried.
    """
    need = _need_in_memory(problem, options, bound)
    if need <= bound.room or (obstacle and not bound.asked):
        return options, need
    if bound.asked:
        return None
    bounded, bound = _with_bound(options, bound), bound.steady()
    if (less := _need_in_memory(problem, bounded, bound)) <= bound.room:
        return bounded, less
    fixed, _ = _footprint(problem, bounded)
    return None if _room_for_sample(fixed, bound) > 0 else (options, need)


def _need_in_memory(problem: Problem, options: Options, bound: Bound) -> float:
    """Of one fit at a time. A fold's rows are a copy."""
    raw = problem.nbytes
    if problem.has_one_class or (not bound.asked and 1000 * raw < bound.room):
        return 0
    fixed, per_row = _footprint(problem, options)
    copies = bool(options.folds or options.tune or options.probability or options.threshold)
    return fixed + per_row * len(problem) + 2 * raw * copies


def _spilled(
    tables: Iterator[Table],
    options: Options,
    bound: Bound,
    weights: Weights | None,
    groups: Callable[[Table], np.ndarray] | None,
) -> Source:
    classes = learner_for(options).task(options) == CLASSIFY
    runs = _as_runs(tables, bound.run_bytes)
    run = next(runs)
    source = Source(run.name, run.unit, seed_of(options), classes, bool(groups))

    def add() -> None:
        if classes:
            with run.naming_lines():
                check_labels(run.labels, options, len(source.class_sizes))
        own = weights(len(run)) if weights else np.ones(len(run))
        source.add(run, own, groups and groups(run))

    def read() -> Table | CsvmError | None:
        try:
            return next(runs, None)
        except CsvmError as error:  # An earlier line's fault comes first.
            return error

    while following := thread_map(lambda job: job(), [read, add])[0]:
        if isinstance(following, CsvmError):
            raise following
        run = following
    _check_end(weights)
    return source


def _as_runs(tables: Iterator[Table], most: int) -> Iterator[Table]:
    """Tables of about `most` bytes."""
    waiting: list[Table] = []
    for table in tables:
        for part in table.parts(max(len(table) * 3 * most // (2 * table.nbytes), 1)):
            waiting.append(replace(part, rows=part.rows.to_sparse()))
            if 2 * sum(one.nbytes for one in waiting) > most:
                waiting = [joined_tables(waiting)]
                yield waiting.pop()
        del table, part
    if waiting:
        yield joined_tables(waiting)


def _sampled(source: Source, options: Options, bound: Bound) -> Intake:
    """A first few rows show what a row costs, and so how large blocks and the sample may be."""
    source.cut(max(min(4 * source.bytes // bound.block_bytes, len(source) // _FEWEST_SAMPLED), 1))
    with muted():
        probe = _posed(source, source.sample(1), options)
    with probe.table.naming_lines():
        learner, resolved = resolve(probe.problem, options)
        _refuse(learner.obstacle(resolved), bound)
        fixed, per_row = _footprint(probe.problem, options)
    del probe
    return_freed_memory()
    room = _room_for_sample(fixed, bound)
    if room < (least := max(min(_FEWEST_SAMPLED, len(source)) * per_row - bound.block_bytes, 0)):
        needed = size_words(1.25 * (bound.room + (least - room) / _SAMPLE_SHARE + bound.overhead))
        limit = f"{size_words(bound.size)} is allowed. Raise --memory"
        raise CsvmError(
            f"this model needs about {needed} of memory however few rows it holds at once, and "
            f"{limit if bound.asked else 'less is free. Free some, or choose a smaller model'}."
        )
    block_rows = max(bound.block_bytes / per_row, _FEWEST_SAMPLED)
    source.cut(count := int(np.ceil(len(source) / block_rows)))
    sampled = min(room / per_row, _MOST_SAMPLED) / len(source) * count
    return _posed(source, source.sample(int(np.clip(sampled, 1, count))), options)


def _posed(source: Source, sample: Part, options: Options) -> Intake:
    table = source.table_of(sample)
    with table.naming_lines():
        problem = pose(
            table.rows, table.labels, options, sample.weights, sample.groups, source.class_sizes
        )
    problem = problem.as_sample_of(source.whole(problem.task), source.columns)
    return Intake(problem, options, table, source, sample)
