"""A training set on disk, in random order, with what is known of all its rows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from csvm.base.blocks.lazy import Blocks, Recipe
from csvm.base.blocks.scratch import DiskList
from csvm.base.parallel import spans
from csvm.features.columns import Columns
from csvm.files.table import Table, place_in
from csvm.learn.large.runs import Runs
from csvm.learn.problem import Problem, Winsoriser
from csvm.rows import SparseRows, stack_sparse

KEY, LINE, LABEL, WEIGHT, GROUP = range(5)
"""A row's record. Its key is a random number from 0 to 1."""
_ROWS_OF_EACH_CLASS = 8
_MOST_SHOWN_COLUMNS = 2000  # More are scaled sparsely, which keeps those that a sample lacks.
_ROWS_SEARCHED = 1024  # At once, as the search copies them several times.
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(eq=False)
class Part:
    rows: SparseRows
    records: np.ndarray

    def __getitem__(self, chosen: slice | np.ndarray) -> Part:
        return Part(self.rows[chosen], self.records[chosen])

    @classmethod
    def joined(cls, parts: list[Part]) -> Part:
        return cls(
            stack_sparse([part.rows for part in parts]), np.vstack([part.records for part in parts])
        )

    def extremes(self) -> Part:
        """Of the rows with a weight, those with the lowest label and the highest."""
        rows = np.flatnonzero(self.weights > 0)
        labels = self.labels[rows]
        return self[rows[[labels.argmin(), labels.argmax()]] if len(rows) else rows]

    def showing_more_than(self, columns: Columns) -> Part:
        """For each other column, the first row with a weight that uses it."""
        others = columns.unseen(self.rows)
        rows = others.per_entry(np.arange(len(others)))
        weighted = self.weights[rows] > 0
        firsts = np.unique(others.indices[weighted], return_index=True)[1]
        return self[np.unique(rows[weighted][firsts])]

    def field(self, number: int) -> np.ndarray:
        return np.ascontiguousarray(self.records[:, number])

    @property
    def lines(self) -> np.ndarray:
        return self.records[:, LINE].astype(np.int64)

    @property
    def labels(self) -> np.ndarray:
        return self.field(LABEL)

    @property
    def weights(self) -> np.ndarray:
        return self.field(WEIGHT)

    @property
    def groups(self) -> np.ndarray | None:
        return self.field(GROUP).view(np.int64) if self.records.shape[1] > GROUP else None

    def hashed(self, count: int, seed: int) -> np.ndarray:
        """For each row, a number below `count`: a hash of its group, or else of its key."""
        bits = self.field(KEY if self.groups is None else GROUP).view(np.uint64)
        mixed, half = (bits + np.uint64(seed)) * _MIXER, np.uint64(32)
        return (((mixed ^ mixed >> half) * _MIXER >> half) * np.uint64(count) >> half).astype(int)


_Kind = tuple[float, bool]
"""A class, and whether its rows have a weight."""

Keep = Callable[[Part], np.ndarray]
"""Says which rows are wanted."""


class Source:
    """Rows are added in the file's order. Neither that nor how they are cut changes any block."""

    def __init__(
        self, name: str, unit: str, seed: int, has_classes: bool, has_groups: bool
    ) -> None:
        self.name, self.unit, self._has_classes = name, unit, has_classes
        self._runs, self._rng = Runs(GROUP + has_groups), np.random.default_rng([seed, 40])
        self._ids: DiskList[list[str] | None] = DiskList()
        self.columns, self.bytes, self.blocks = Columns(np.zeros(0, np.int32)), 0, 0
        self.class_sizes: dict[float, float] = defaultdict(float)
        # These top up a sample that has few of their kind. Otherwise they would only bias it.
        self._firsts: list[tuple[_Kind, Part]] = []
        self._taken: Counter[_Kind] = Counter()
        self._extremes: list[Part] = []  # A regression's. A sample has those that are outliers.
        # Scaling would drop a column that is zero throughout the sample, so a row shows each.
        self._showing: list[Part] = []
        self._shown = self.columns

    def __len__(self) -> int:
        return self._runs.rows

    def add(self, table: Table, weights: np.ndarray, groups: np.ndarray | None) -> None:
        fields = [self._rng.random(len(table)), table.lines, table.labels, weights]
        fields += [] if groups is None else [groups.view(np.float64)]
        part = Part(table.rows, np.column_stack(fields))
        self._runs.add(part.rows, part.records)
        self._ids.append(table.ids)
        self.bytes += table.nbytes
        self.columns = self.columns.joined(Columns.fit(table.rows))
        self._show_columns(part)
        if not self._has_classes:
            self._extremes = [Part.joined([*self._extremes, part.extremes()]).extremes()]
        for kind, rows in self._by_kind(part):
            self.class_sizes[kind[0]] += float(weights[rows].sum())
            if len(rows := rows[: _ROWS_OF_EACH_CLASS - self._taken[kind]]):
                self._taken[kind] += len(rows)
                self._firsts.append((kind, part[rows]))

    def _show_columns(self, part: Part) -> None:
        if len(self.columns) > _MOST_SHOWN_COLUMNS:
            self._showing = []
            return
        for span in spans(len(part.rows), _ROWS_SEARCHED):
            if len(self._shown) == len(self.columns):
                return
            if len((found := part[span].showing_more_than(self._shown)).rows):
                self._showing.append(found)
                self._shown = self._shown.joined(Columns.fit(found.rows))

    def _by_kind(self, part: Part) -> Iterator[tuple[_Kind, np.ndarray]]:
        labels = part.labels if self._has_classes else np.zeros(len(part.rows))
        for weighted in (False, True):
            rows = np.flatnonzero((part.weights > 0) == weighted)
            values, sizes = np.unique(labels[rows], return_counts=True)
            members = np.split(rows[np.argsort(labels[rows], kind="stable")], sizes.cumsum()[:-1])
            for label, own in zip(values.tolist(), members, strict=False):
                yield (label, weighted), own

    def cut(self, blocks: int) -> None:
        self.blocks = blocks
        self._runs.cut(np.arange(blocks + 1) / blocks)

    def sample(self, blocks: int) -> Part:
        """The rows of the first blocks and a few of every class and column, in the file's order."""
        parts = [Part(*self._runs.gather(0, blocks, LINE))]
        lacking = dict.fromkeys(self._taken, _ROWS_OF_EACH_CLASS)
        for kind, rows in self._by_kind(parts[0]):  # The very first rows order the classes.
            lacking[kind] = max(lacking[kind] - len(rows), 1)
        for kind, some in self._firsts:
            if count := min(lacking[kind], len(some.rows)):
                parts.append(some[np.arange(count)])
                lacking[kind] -= count
        if self._showing:
            parts.append(Part.joined(self._showing).showing_more_than(Columns.fit(parts[0].rows)))
        for ends in self._extremes:
            winsorise = Winsoriser.fit(parts[0].labels[parts[0].weights > 0])
            parts.append(ends[np.flatnonzero(winsorise(ends.labels) != ends.labels)])
        joined, parts = Part.joined(parts), []
        joined.rows.width = self._runs.width
        return joined[np.unique(joined.lines, return_index=True)[1]]

    def table_of(self, part: Part) -> Table:
        qids = np.broadcast_to(np.int64(-1), len(part.rows))
        return Table(self.name, part.rows, part.labels, qids, part.lines, self.unit)

    def whole(self, task: str, keep: Keep | None = None, share: float = 1.0) -> Blocks[Problem]:
        """The rows that are kept, which are about this `share`. They have no classes yet."""
        load = partial(self._block, task, keep)
        return Blocks(
            self.blocks, round(share * len(self)), load, Recipe(place_in(self.name, self.unit))
        )

    def _block(self, task: str, keep: Keep | None, number: int) -> tuple[Problem, np.ndarray]:
        part = Part(*self._runs.gather(number, number + 1))
        part = part[np.flatnonzero(keep(part))] if keep else part
        none = np.zeros(0), np.zeros(len(part.rows), np.int64), np.ones(1)
        problem = Problem(task, part.rows, part.labels, part.weights, *none, part.groups)
        return problem, part.lines

    def in_file_order(self) -> Iterator[tuple[Part, list[str] | None]]:
        """With a table's ids."""
        for number, ids in enumerate(self._ids):
            yield Part(*self._runs.run(number, LINE)), ids
