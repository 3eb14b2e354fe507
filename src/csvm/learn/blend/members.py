"""Which members a task gets."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

from csvm.base.parallel import thread_map
from csvm.learn.blend.clusters import fit_clusters, fit_linear, pilot_space
from csvm.learn.blend.task import Candidate, Task

MOST_LEAF_OUTPUTS = 128  # Beyond, trees that all classes share are too coarse to help.
CLUSTERS_FROM = 25_000  # Rows. With fewer, the kernel member does all that clusters would.

Fitter = Callable[[], list[Candidate | None]]


def candidates(task: Task) -> list[Candidate]:
    """Every member that suits the task, with its held-out scores."""
    fitters: list[Fitter] = []
    if task.dense.width:
        from csvm.learn.blend.leaves import fit_leaves, styles

        fitters.append(partial(_in_learned_metric, task))
        for number, rivals in enumerate(styles(task) if task.outputs <= MOST_LEAF_OUTPUTS else ()):
            fitters.append(partial(_alone, fit_leaves, task, rivals, 10 + number))
    return _run([*fitters, partial(_alone, fit_linear, task)], "Training")


def _in_learned_metric(task: Task) -> list[Candidate | None]:
    from csvm.learn.blend import kernel
    from csvm.learn.blend.metric import learn_metrics

    size = kernel.cluster_rows(task)
    fitters: list[Fitter] = []
    spaces = []
    if len(task) > CLUSTERS_FROM or not size:
        spaces.append(pilot_space(task))
        fitters.append(partial(_alone, fit_clusters, task, spaces[0]))
    metrics = learn_metrics(task, spaces) if size else []
    if size:
        fitters.append(partial(_alone, kernel.fit_kernel, task, metrics))
    if size and task.effort > 1:
        fitters.append(partial(_alone, kernel.fit_kernel, task, metrics, False))
        fitters.append(partial(_alone, kernel.fit_kernel, task, metrics, True, 2.5))
    return list(_run(fitters))


def _alone(fit: Callable[..., Candidate | None], *arguments: object) -> list[Candidate | None]:
    started = time.monotonic()
    found = fit(*arguments)
    return [found and found._replace(seconds=time.monotonic() - started)]


def _run(fitters: list[Fitter], label: str | None = None) -> list[Candidate]:
    return [one for some in thread_map(lambda fit: fit(), fitters, label) for one in some if one]
