"""What a plan declares about each column, and about the file that holds them."""

from collections import Counter
from datetime import date
from typing import Any, Literal

from msgspec import Struct
from numpy.typing import NDArray

from noisefit.arrays import Mask
from noisefit.errors import NoisefitError, quoted, suggestion
from noisefit.plan import limits

Level = bool | int | float | str
EPOCH = date(1970, 1, 1)


class Section(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A table of the plan."""


class Numeric(Section, frozen=True, kw_only=True):
    """A column of numbers, or of dates, which count as days since 1970-01-01."""

    min: int | float | date
    max: int | float | date
    missing: tuple[Level, ...] = ()
    otherwise: Literal["missing"] | None = None
    format: str | None = None  # how dates are spelt, such as "%d/%m/%Y"
    public: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.min, date) != isinstance(self.max, date):
            raise NoisefitError("min and max must both be numbers, or both dates.")
        if not all(abs(number_of(end)) <= limits.LARGEST_VALUE for end in (self.min, self.max)):
            raise NoisefitError(f"min and max must be finite, within ±{limits.LARGEST_VALUE:g}.")
        if not self.high - self.low >= 1 / limits.LARGEST_VALUE:
            raise NoisefitError(f"min ({self.min}) must be below max ({self.max}).")
        if self.format is not None and not self.is_date:
            raise NoisefitError("format is for dates. Give min and max as dates, or remove it.")

    @property
    def is_date(self) -> bool:
        return isinstance(self.min, date)

    @property
    def low(self) -> float:
        return float(number_of(self.min))

    @property
    def high(self) -> float:
        return float(number_of(self.max))


class Categorical(Section, frozen=True, kw_only=True):
    """A column of levels. The first is the reference; as an outcome, the second is success."""

    levels: tuple[Level, ...]
    missing: tuple[Level, ...] = ()
    otherwise: Level | None = None  # one of the levels, or "missing"
    public: bool = False

    def __post_init__(self) -> None:
        limits.check_limit(len(self.levels), limits.LEVELS, "levels")
        if len(self.levels) < 2:
            raise NoisefitError("levels must list at least two values.")
        if not all(label.strip() and label != "nan" for label in self.labels):
            raise NoisefitError("A level can't be empty or nan, as such a cell is missing.")
        spellings = Counter(self.labels) + Counter(set(map(str, self.missing)))
        values = Counter(level for level in self.levels if not isinstance(level, str))
        for level, times in (*spellings.items(), *values.items()):
            if times > 1:
                raise NoisefitError(f"{quoted(level)} is listed twice, under levels or missing.")
        if self.otherwise not in (None, "missing"):
            self.position(self.otherwise)

    @property
    def labels(self) -> tuple[str, ...]:
        """The levels as terms spell them."""
        return tuple(map(str, self.levels))

    def position(self, level: object) -> int:
        """Where a level stands, given as in the plan, as its text, or as an equal number."""
        for known in (self.levels, self.labels):
            for spelling in (level, str(level)):
                if spelling in known:
                    return known.index(spelling)
        raise NoisefitError(f"{quoted(level)} is not a level. {suggestion(level, self.labels)}")


Column = Numeric | Categorical


class FileOptions(Section, frozen=True, kw_only=True):
    """The `[file]` table: what a file's header can't settle."""

    encoding: str = "utf-8"
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    values: Literal["labels", "codes"] | None = None  # what levels list, in Stata, SPSS and SAS


def number_of(value: float | date) -> float:
    return (value - EPOCH).days if isinstance(value, date) else value


def present(cells: NDArray[Any]) -> Mask:
    """Which cells of a typed column are not missing."""
    # Only NaN differs from itself, and asking so is twice as fast as `isnan`.
    found: Mask = cells == cells if cells.dtype.kind == "f" else cells >= 0
    return found
