"""The blend as a mode."""

from collections.abc import Callable
from dataclasses import replace

from csvm.features.scaling.mixed import USUAL_WIDTH
from csvm.learn.blend.fitting import BlendFit, fit_blend
from csvm.learn.blend.task import FIRST_ROWS, LEAF_BYTES, MORE_ROWS, BlendSettings
from csvm.learn.footprint import Footprint
from csvm.learn.learner import Learner
from csvm.learn.options import Options
from csvm.learn.preprocess import Prepared, hashed_if_asked
from csvm.learn.problem import HeldOutScores, Problem, moments
from csvm.model.blend import Blend
from csvm.model.metrics import RegressionTally, accuracy
from csvm.model.model import REGRESS
lazy from csvm.learn.blend.tuning import tune
lazy from csvm.learn.selection.trials import Search

PREDICTABLE = 0.25
"""The held-out R^2 from which outlying targets are taken for real."""
_MEMBERS_BYTES = 16 << 20  # As they work side by side.


class BlendLearner(Learner[BlendSettings]):
    always_scales = always_holds_out = True
    winsorises = False  # Unless the held-out rows say so.

    def prepare(self, problem: Problem, options: Options) -> Prepared:
        return hashed_if_asked(Prepared((), problem, options))

    def settle(self, problem: Problem, options: Options) -> BlendSettings:
        return BlendSettings(asked=options, effort=options.effort or 1)

    def fit(self, problem: Problem, settings: BlendSettings) -> BlendFit:
        if problem.task != REGRESS:
            return _described(fit_blend(problem, settings))
        if len(problem.outliers):
            fit = fit_blend(problem, settings, *moments(problem.targets, problem.row_weights))
            if fit.held_out and _r2(fit.held_out) > PREDICTABLE:
                return _described(fit)
            problem.warn_of_outliers()
        tamed = problem.retargeted(problem.winsoriser.__call__)
        return _described(fit_blend(tamed, settings, *problem.target_moments))

    def footprint(self, problem: Problem, options: Options) -> Footprint:
        usual = Footprint.of(problem, copies=2, clustered=True, dense=True)
        forested = min(MORE_ROWS * FIRST_ROWS / len(problem), 1)
        # The first rows' dense columns are copied, and even sparse rows have some.
        copied = 8 * min(problem.rows.width, USUAL_WIDTH)
        return Footprint(
            usual.fixed + _MEMBERS_BYTES, usual.per_row + forested * (LEAF_BYTES + copied)
        )

    def tune(self, problem: Problem, options: Options) -> Search:
        def fit(options: Options, on_tested: Callable | None) -> BlendFit:
            steps, prepared, _ = self.prepare(problem, options)
            settings = replace(self.settle(prepared, options), on_tested=on_tested)
            return replace(self.fit(prepared, settings), steps=steps)

        return tune(self, fit, problem, options)


def _r2(held_out: HeldOutScores) -> float:
    tally, weights = RegressionTally(), held_out.problem.row_weights
    tally.add(held_out.problem.targets, held_out.scores[:, 0], weights / weights.max())
    return tally.score("r2")


def _described(fit: BlendFit) -> BlendFit:
    assert isinstance(fit.machine, Blend)
    fit.log = [*fit.log, f"Members: {fit.machine.describe()}"]
    if fit.tested:
        problem, scores = held_out = fit.tested[-1].held_out
        if problem.task == REGRESS:
            score = f"R^2 = {_r2(held_out):.4g}"
        else:
            classes = scores.argmax(axis=1) if scores.shape[1] > 1 else scores[:, 0] <= 0
            score = (
                f"accuracy = {100 * accuracy(problem.classes, classes, problem.row_weights):.4g}%"
            )
        fit.log = [*fit.log, f"Held-out {score} ({len(problem)} rows)"]
    return fit
