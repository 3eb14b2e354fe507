"""How a table's columns become features, as a model stores it. It owes nothing to the labels."""

from dataclasses import dataclass

from csvm.base.stored import Stored, require
from csvm.rows import RAW_WIDTH

NUMBER, FLAG, DATE, CATEGORY = "number", "true/false", "date", "category"
DATE_PARTS = ("days", "season cosine", "season sine", "weekday", "hour")


@dataclass(eq=False)
class Field(Stored):
    """One of the user's columns. `csvm.tables.encoder` has the arithmetic."""

    name: str
    kind: str
    median: float = 0.0  # Stands in for a blank. A date's is in days since 1970.
    marks_blanks: bool = False  # A last feature is 1 where the cell is blank.
    levels: str = ""  # A category's, folded, one on each line. The empty one is the blank.
    convention: int | None = None  # 1 for decimal commas or day first, 0 for the other, if seen.

    @property
    def width(self) -> int:
        if self.kind == CATEGORY:
            return self.levels.count("\n") + 1
        return (len(DATE_PARTS) if self.kind == DATE else 1) + self.marks_blanks

    def feature_names(self) -> list[str]:
        if self.kind == CATEGORY:
            return [f"{self.name} = {level or 'blank'}" for level in self.levels.split("\n")]
        names = [f"{self.name}: {part}" for part in DATE_PARTS if self.kind == DATE]
        return (names or [self.name]) + [f"{self.name} is blank"] * self.marks_blanks


@dataclass(eq=False)
class Encoding(Stored):
    """The fields' features follow one another, from index 1."""

    fields: tuple[Field, ...]
    label: str = ""  # The names of these two columns, if there were any.
    id: str = ""
    separator: str = ""  # Of the training file, if it was text.
    positional: bool = False  # From a data frame of numbers alone: feature j is its column j.

    def features(self) -> dict[str, range]:
        """The raw feature indices that each column became, by the column's name."""
        found, start = {}, 1
        for field in self.fields:
            found[field.name] = range(start, start := start + field.width)
        return found

    def feature_names(self) -> dict[int, str]:
        """Words for each raw feature, such as "plan = basic", by its index."""
        return dict(enumerate((name for one in self.fields for name in one.feature_names()), 1))

    def check(self) -> None:
        for field in self.fields:
            require(field.kind in (NUMBER, FLAG, DATE, CATEGORY), "a column's type is unknown")
            require(field.convention in (None, 0, 1), "a column's convention is unknown")
        require(0 < len(self.features()) == len(self.fields), "its columns are not distinct")
        require(sum(field.width for field in self.fields) < RAW_WIDTH, "it has too many features")
