"""Writing a file so that it appears whole or not at all."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from noisefit.errors import NoisefitError

NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EINVAL)  # FAT, and some shares


def check_writable(path: Path, *, overwrite: bool = False) -> None:
    """Refuse, before any work is done, a path that `writing` would refuse after it."""
    with _explained(path):
        if not path.parent.is_dir():
            raise NoisefitError(f"Can't write {path}: there is no folder {path.parent}.")
        if path.is_dir():
            raise NoisefitError(f"Can't write {path}: it is a folder. Name a file.")
        if not overwrite and os.path.lexists(path):
            raise FileExistsError
        if not os.access(path.parent, os.W_OK):
            raise NoisefitError(f"Can't write {path}: the folder is read-only.")


def write(path: Path, content: bytes) -> None:
    """Write a new file. On Linux it has no name until it is whole, so a kill leaves no draft."""
    check_writable(path)
    try:
        _write_unnamed(path, content)
    except (OSError, AttributeError):  # a fault that is not for want of O_TMPFILE recurs below
        with writing(path) as draft:
            draft.write_bytes(content)


@contextmanager
def writing(path: Path, *, overwrite: bool = False) -> Iterator[Path]:
    """Give a draft path to write to, which takes the name `path` once it is whole and on disk."""
    check_writable(path, overwrite=overwrite)
    draft = path.with_name(f".{secrets.token_hex(8)}.draft{path.suffix}")
    try:
        with _explained(path):
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if overwrite or not _linked(draft, path):
                draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def _write_unnamed(path: Path, content: bytes) -> None:
    with os.fdopen(os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
        # Any descriptor will do: it only makes Python call linkat, which follows the link.
        os.link(f"/proc/self/fd/{file.fileno()}", path, src_dir_fd=file.fileno())


def _linked(draft: Path, path: Path) -> bool:
    """Unlike a rename, a link fails if the name was taken meanwhile."""
    try:
        path.hardlink_to(draft)
    except OSError as error:
        if error.errno not in NO_HARD_LINKS:
            raise
        check_writable(path)
        return False
    return True


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise NoisefitError(
            f"{path} already exists, and is never overwritten. Choose another name."
        ) from None
    except OSError as error:
        raise NoisefitError(f"Can't write {path}: {error.strerror or error}.") from None
