"""Writing a file so that it appears whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from noisefit.errors import NoisefitError


def check_writable(path: Path, *, overwrite: bool = False) -> None:
    """Refuse, before any work is done, a path that `writing` would refuse after it."""
    if not overwrite and os.path.lexists(path):
        raise _taken(path)
    if not path.parent.is_dir():
        raise NoisefitError(f"Can't write {path}: there is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise NoisefitError(f"Can't write {path}: the folder is read-only.")


@contextmanager
def writing(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a draft path to write to, which takes the name `path` once it is whole and on disk."""
    check_writable(path, overwrite=overwrite)
    draft = path.with_name(f".{secrets.token_hex(8)}.draft{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if overwrite:
            draft.replace(path)
        else:
            path.hardlink_to(draft)  # unlike a rename, fails if the name was taken meanwhile
    except FileExistsError:
        raise _taken(path) from None
    except OSError as error:
        raise NoisefitError(f"Can't write {path}: {error.strerror or error}.") from None
    finally:
        draft.unlink(missing_ok=True)


def _taken(path: Path) -> NoisefitError:
    return NoisefitError(f"{path} already exists, and is never overwritten. Choose another name.")
