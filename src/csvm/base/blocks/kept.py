"""Blocks that stay in one place while work passes over them many times."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol


class Kept(Protocol):
    """Blocks in one or more shards. How many follows from the data, never from the machines."""

    shards: int

    def start(self, make: Callable[[Sequence, int], Any]) -> Callable[..., Iterator]:
        """Make an object beside each shard, from its blocks and its number.

        The result calls a method of each, given its name and arguments, and yields the answers in
        order. A method must give the same answer whenever the same calls have gone before.
        """


@dataclass(eq=False)
class Here:
    """One shard, in this process."""

    blocks: Sequence
    shards = 1

    def start(self, make: Callable[[Sequence, int], Any]) -> Callable[..., Iterator]:
        worker = make(self.blocks, 0)
        return lambda name, *arguments: iter([getattr(worker, name)(*arguments)])
