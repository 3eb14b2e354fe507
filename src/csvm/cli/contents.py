"""What csvm-info and csvm-plot look up in a model of any mode."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from csvm.api.labels import Labels
from csvm.features.clustering.clusters import Clusters
from csvm.features.clustering.paper import PaperBlocks
from csvm.features.step import fill_by_blocks
from csvm.learn.options import spell
from csvm.model.kernel import KernelMachine
from csvm.model.local_kernel import LocalKernelMachine
from csvm.model.machine import Machine
from csvm.model.model import REGRESS, Model
from csvm.rows import Rows


def arrays_in(part: Any) -> Iterator[np.ndarray]:
    if isinstance(part, np.ndarray):
        yield part
    elif isinstance(part, tuple):
        for item in part:
            yield from arrays_in(item)
    elif is_dataclass(part):
        yield from arrays_in(tuple(getattr(part, field.name) for field in fields(part)))


def class_names(model: Model) -> dict[float, str]:
    """The names of classes that were given in Python or in a table, by label."""
    if model.task == REGRESS or not model.origin.class_names:
        return {}
    labels = Labels.of(model)
    return dict(zip(labels.numbers.tolist(), map(spell, labels.classes.tolist()), strict=True))


def support_vector_count(machine: Machine) -> int:
    """A row counts once for each cluster that it supports."""
    if isinstance(machine, LocalKernelMachine):
        return sum(map(support_vector_count, machine.machines))
    return len(machine.vectors) if isinstance(machine, KernelMachine) else 0


def _clustering(model: Model) -> Clusters | PaperBlocks | LocalKernelMachine | None:
    if isinstance(model.machine, LocalKernelMachine):
        return model.machine
    paper = (step for step in model.steps if isinstance(step, PaperBlocks))
    return next(paper, getattr(model.machine, "clusters", None))


def cluster_count(model: Model) -> int:
    if (found := _clustering(model)) is None:
        return 0
    return found.centres.shape[1] if isinstance(found, PaperBlocks) else len(found.centres)


def nearest_clusters(model: Model, rows: Rows) -> np.ndarray | None:
    """Each raw row's cluster, if the model has any."""
    if (found := _clustering(model)) is None:
        return None

    def nearest(block: Rows) -> np.ndarray:
        for step in model.steps:
            if step is found:
                break
            block = step.apply(block)
        if isinstance(found, PaperBlocks):
            return found.nearest(block)[:, None]
        if isinstance(found, LocalKernelMachine):
            return found.centres.nearest(found.space.points(found.columns.apply(block)), 1)
        return found.blocks(block).nearest[:, :1]

    block_rows = min([model.machine.block_rows, *(step.block_rows for step in model.steps)])
    return fill_by_blocks(nearest, rows, 1, np.int64, block_rows).ravel()
