"""How large a plan or a release may be. Each is far above real use, and is checked before work."""

from pathlib import Path

from noisefit.errors import NoisefitError

PLAN_BYTES = 2**22
PLAN_VALUES = 1_000_000  # keys, levels and bins, all together
PLAN_FORMULAS = 500_000  # characters in every formula and condition, all together
RELEASE_BYTES = 2**28
COLUMNS = 2_000
ANALYSES = 200
LEVELS = 10_000
TERMS = 500
FACTORS = 9  # nine two-level factors already span more terms than the limit
CELLS = 1_000_000
FORMULA_LENGTH = 20_000
FORMULA_DEPTH = 100
FORMULA_PARTS = 20_000  # in "a < b < c", b counts twice, so nested chains double at each level
LARGEST_VALUE = 1e60  # a fourth power of it still fits a float


def check_limit(count: float, most: int, what: str) -> None:
    if count > most:
        raise NoisefitError(f"There are {count:,} {what}; the limit is {most:,}.")


def read_within(path: Path, most: int, what: str) -> bytes:
    """A file's bytes. A pipe states no size, so the limit also holds while it is read."""
    content = bytearray()
    try:
        check_limit(path.stat().st_size, most, "bytes")
        with path.open("rb") as file:
            while block := file.read(2**20):
                content += block
                check_limit(len(content), most, "bytes or more")
    except OSError as error:
        raise NoisefitError(f"Can't read the {what}: {error.strerror}.") from None
    return bytes(content)
