"""The default model: a weighted sum of the scores of SVMs of different kinds."""

from dataclasses import dataclass

import numpy as np

from csvm.base.stored import Stored, require, require_array
from csvm.features.scaling.mixed import MixedScaling
from csvm.features.step import rows_per_block
from csvm.model.machine import Machine
from csvm.model.recurring import Recurring
from csvm.rows import Rows


@dataclass(eq=False)
class Member(Stored):
    """Adds `weight` times the mean of its machines' scores, which take the dense columns."""

    name: str
    weight: float
    machines: tuple[Machine, ...]


@dataclass(eq=False)
class Blend(Machine):
    """Takes raw rows. Its scores are unit (members + rare columns + trend) + mean."""

    scaling: MixedScaling
    members: tuple[Member, ...]
    rare_weights: np.ndarray  # float32 (rare columns, outputs): every member's, summed
    order: np.ndarray  # int64 (outputs,): for each of the model's classes, the members' output
    mean: float  # Of a regression's target,
    unit: float  # and its standard deviation. For two classes, -1 reverses them.
    recurring: Recurring | None = None

    @property
    def block_rows(self) -> int:
        sizes = [machine.block_rows for member in self.members for machine in member.machines]
        return min(max(sizes), 8 * rows_per_block(len(self.scaling.columns)))

    def scores(self, rows: Rows) -> np.ndarray:
        dense, rare, trend = self.scaling.apply(rows)
        scores = rare.dot(self.rare_weights).astype(np.float64)
        for member in self.members:
            for machine in member.machines:
                scores += member.weight / len(member.machines) * machine.scores(dense)
        scores[:, 0] += trend
        if self.recurring:
            self.recurring.correct(rows, scores)
        return self.in_model_terms(scores)

    def describe(self) -> str:
        return ", ".join(f"{member.name} {member.weight:g}" for member in self.members)

    def in_model_terms(self, scores: np.ndarray) -> np.ndarray:
        """The members' scores, which are standardised and in order of label, as the model's."""
        return np.float64(self.unit) * scores[:, self.order] + self.mean

    def check(self, width: int) -> int:
        dense, rare = self.scaling.check(width)
        outputs = len(self.order)
        require_array(self.order, np.int64, outputs, below=outputs)
        require_array(self.rare_weights, np.float32, rare, outputs)
        if self.recurring:
            self.recurring.check(outputs)
        require(outputs and self.members, "it has no members")
        for member in self.members:
            require(member.machines, "a member is empty")
            for machine in member.machines:
                require(machine.can_blend, "a member's machine is foreign")
                require(machine.check(dense) == outputs, "its members' scores disagree in shape")
        return outputs
