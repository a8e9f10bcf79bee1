import errno
import os
from pathlib import Path

import pytest

from noisefit import atomic
from noisefit.errors import NoisefitError


def failing(code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.fixture(params=["unnamed", "named draft", "no hard links"])
def file_system(request, monkeypatch):
    if request.param != "unnamed":
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    if request.param == "no hard links":
        monkeypatch.setattr(Path, "hardlink_to", failing(errno.EPERM))


def test_a_file_is_written_once_and_never_over(tmp_path, file_system):
    atomic.write(tmp_path / "a", b"first")
    with pytest.raises(NoisefitError, match="already exists"):
        atomic.write(tmp_path / "a", b"second")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a", b"first")]


def test_a_name_taken_during_the_write_is_left_alone(tmp_path, file_system, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: (tmp_path / "a").write_bytes(b"theirs"))
    with pytest.raises(NoisefitError, match="already exists"):
        atomic.write(tmp_path / "a", b"ours")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"theirs"]


def test_a_full_disk_leaves_nothing(tmp_path, file_system, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    with pytest.raises(NoisefitError, match="No space left"):
        atomic.write(tmp_path / "a", b"text")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "message"), [("absent/a", "no folder"), (".", "is a folder"), ("a" * 300, "too long")]
)
def test_a_hopeless_path_is_refused_before_any_work(tmp_path, name, message):
    with pytest.raises(NoisefitError, match=message):
        atomic.check_writable(tmp_path / name)
