"""What training hands back."""

from collections.abc import Iterable
from dataclasses import dataclass

from csvm.learn.options import Options
from csvm.model.model import Model


@dataclass(eq=False)
class Trained:
    model: Model
    options: Options  # With every choice filled in. They reproduce the model.
    log: Iterable[str]  # Lines for csvm-train to print.
