"""A public table and a plan to try things on. NOTICE.txt gives the table's source and terms."""

from __future__ import annotations

import gzip
import io
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from noisefit import atomic
from noisefit.errors import NoisefitError

if TYPE_CHECKING:
    import pandas as pd


def acs() -> pd.DataFrame:
    """Adults in the 2019 American Community Survey (US Census Bureau), as excerpted by NIST.

    >>> list(acs().columns[:4])
    ['income', 'age', 'education', 'sex']
    """
    import pandas as pd

    return pd.read_csv(io.BytesIO(_table()))


def unpack(wanted: Path) -> Path:
    """Write the table, its notice and the plan to a new folder, numbered if the name is taken.

    Each run then has its own ledger, and no earlier release is touched.
    """
    folder = _new_folder(wanted)
    atomic.write(folder / "acs.csv", _table())
    for name in ("NOTICE.txt", "plan.toml"):
        atomic.write(folder / name, files(__name__).joinpath(name).read_bytes())
    return folder


def _table() -> bytes:
    return gzip.decompress(files(__name__).joinpath("acs.csv.gz").read_bytes())


def _new_folder(wanted: Path) -> Path:
    if wanted.name in ("", ".."):
        wanted /= "noisefit-demo"
    folder, numbers = wanted, count(2)
    while True:
        try:
            folder.mkdir()
        except FileExistsError:
            folder = wanted.with_name(f"{wanted.name}-{next(numbers)}")
        except OSError as error:
            raise NoisefitError(
                f"Can't make the folder {folder}: {error.strerror}. Name another."
            ) from None
        else:
            return folder
