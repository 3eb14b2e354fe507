"""What a search hands back."""

import csv
import io
from dataclasses import astuple, dataclass, fields

from csvm.base.progress import remark
from csvm.learn.options import Options
from csvm.learn.trained import Trained


@dataclass(eq=False)
class Trial:
    """`options`, as typed, were fitted on so many `rows` of each fold, and got this `score`."""

    round: int
    family: str
    rows: int
    score: float
    seconds: float
    metric: str
    options: str


def announce(count: int, metric: str, best: float) -> None:
    """Show how far a search has got."""
    remark(f"{count} trial{'s' * (count != 1)}, best {metric} {best:.4g}")


@dataclass(eq=False)
class Search:
    best: Options  # To train on all the rows with. Without a `winner`, the user's are used.
    trials: list[Trial]
    winner: Trial | None = None
    trained: Trained | None = None  # With `best` on all the rows, if the search got that far.

    @property
    def summary(self) -> str:
        if self.winner is None:
            return "No trial was made, so the options are the defaults."
        return (
            f"Best of {len(self.trials)} trials: {self.winner.family}, held-out "
            f"{self.winner.metric} {self.winner.score:g} from {self.winner.rows} rows."
        )

    def as_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["trial", *(column.name for column in fields(Trial))])
        writer.writerows([number, *astuple(trial)] for number, trial in enumerate(self.trials, 1))
        return text.getvalue()
