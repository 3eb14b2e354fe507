"""Which members a task gets."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import cache, partial

from csvm.base.parallel import thread_map
from csvm.features.clustering.space import Space
from csvm.learn.blend.clusters import fit_clusters, fit_linear, pilot_space
from csvm.learn.blend.stacking import stack
from csvm.learn.blend.task import Candidate, Task

MOST_LEAF_OUTPUTS = 128  # Beyond, trees that all classes share are too coarse to help.
CLUSTERS_FROM = 25_000  # Rows. With fewer, the kernel member does all that clusters would.
WORTH_A_KERNEL = 0.85  # The clusters' loss over the linear member's.
SAMPLE_ROWS = 60_000  # With far more rows, the clusters first have to win on these.
MAJORITY = 0.5
WIDE = 2.5  # A second bandwidth.

Fitter = Callable[[], Sequence[Candidate | None]]


def candidates(task: Task) -> list[Candidate]:
    """Every member that suits the task, with its held-out scores."""
    if not task.dense.width:
        return _run([partial(_alone, fit_linear, task)])
    from csvm.learn.blend.leaves import fit_leaves, styles

    @cache
    def space() -> Space:
        return pilot_space(task)

    size = SAMPLE_ROWS * task.effort
    sample = task.sample(size) if len(task) > 4 * size else task
    fitters: list[Fitter] = [partial(_smooth_members, task, sample, space)]
    for number, rivals in enumerate(styles(task) if task.outputs <= MOST_LEAF_OUTPUTS else ()):
        fitters.append(partial(_alone, fit_leaves, task, rivals, 10 + number))
    found = _run(fitters, "Training")
    if sample is not task:
        weights = stack(task, [one.scores for one in found])
        for at, one in enumerate(found):
            if one.name == "clusters" and weights[at] > MAJORITY:
                found[at : at + 1] = _run([partial(_alone, fit_clusters, task, space())])
    return found


def _smooth_members(task: Task, sample: Task, space: Callable[[], Space]) -> Sequence[Candidate]:
    from csvm.learn.blend.kernel import cluster_rows, fit_kernel
    from csvm.learn.blend.metric import learn_metrics

    found, spaces, size = _run([partial(_alone, fit_linear, task)]), [], cluster_rows(task)
    if len(task) > CLUSTERS_FROM or not size:
        spaces.append(space())
        found += _run([partial(_alone, fit_clusters, sample, space())])
        bends = task.loss(found[-1].scores) < WORTH_A_KERNEL * task.loss(found[0].scores)
        if not size or not (bends or task.effort > 1):
            return found
    kernel = partial(_alone, fit_kernel, task, learn_metrics(task, spaces))
    others = [partial(kernel, False), partial(kernel, True, WIDE)] if task.effort > 1 else []
    return found + _run([kernel, *others])


def _alone(
    fit: Callable[..., Candidate | None], task: Task, *arguments: object
) -> list[Candidate | None]:
    started = time.monotonic()
    found = fit(task, *arguments)
    if found and task.on_candidate:
        task.on_candidate(found)
    return [found and found._replace(seconds=time.monotonic() - started)]


def _run(fitters: Sequence[Fitter], label: str | None = None) -> list[Candidate]:
    return [one for some in thread_map(lambda fit: fit(), fitters, label) for one in some if one]
