"""Blocks that are made only when they are wanted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csvm.base.blocks.kept import Here, Kept
from csvm.base.blocks.scratch import DiskList
from csvm.base.errors import CsvmError, RowError
from csvm.base.memory import return_freed_memory
from csvm.base.parallel import local_jobs, scheduler_in_use, spans, thread_map
lazy from csvm.base.blocks.shards import Shards


@dataclass(frozen=True)
class Recipe:
    """What makes a loaded block into an item. It pickles, so that a Dask worker can follow it."""

    place: str  # What goes before a refused row's line, as in "train.txt, line".
    steps: tuple[Callable[[Any], Any], ...] = ()

    def __call__(self, loaded: tuple[Any, np.ndarray]) -> Any:
        item, lines = loaded
        try:
            for step in self.steps:
                item = step(item)
        except RowError as error:
            raise CsvmError(f"{self.place} {lines[error.row]}: {error.cause}") from None
        return item


@dataclass(frozen=True)
class Blocks[Item]:
    """Each block is a random sample of the rows, and no row is in two."""

    count: int
    rows: int
    load: Callable[[int], tuple[Any, np.ndarray]]  # A block, and its rows' lines.
    recipe: Recipe

    def map[Other](self, step: Callable[[Item], Other]) -> Blocks[Other]:
        """`step` must pickle, and keep each row in its place."""
        recipe = replace(self.recipe, steps=(*self.recipe.steps, step))
        return Blocks(self.count, self.rows, self.load, recipe)

    def __getitem__(self, number: int) -> Item:
        return self.recipe(self.load(number))

    def __iter__(self) -> Iterator[Item]:
        """In order, with as many in memory as there are cores to make them."""
        for batch in spans(self.count, local_jobs()):
            yield from thread_map(self.__getitem__, range(self.count)[batch])

    def kept(self) -> Kept:
        """Make every block once, for work that passes over them many times."""
        if scheduler := scheduler_in_use():
            return Shards(self.count, self.load, self.recipe, scheduler)
        return_freed_memory()
        made: DiskList[Item] = DiskList(self.count)
        thread_map(lambda at: made.__setitem__(at, self[at]), range(self.count), "Preparing")
        return_freed_memory()
        return Here(made)
