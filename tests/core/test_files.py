"""Saving respects a file's permissions, also for root."""

import os
import stat
import sys
import time

import pytest

from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_writable, write_bytes, written_whole

posix = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old"
    path.write_bytes(b"old")
    return path


@pytest.mark.parametrize("mode", [0o444, 0o400, 0o464])
def test_a_read_only_file_is_refused_before_and_after_the_work(old, mode):
    old.chmod(mode)
    for attempt in (require_writable, lambda path: write_bytes(path, b"new")):
        with pytest.raises(FieldlabError, match="read-only"):
            attempt(old)
    assert (old.read_bytes(), list(old.parent.iterdir())) == (b"old", [old])


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644, 0o666, 0o750, 0o200])
def test_a_mode_is_kept_and_the_unfinished_file_is_never_more_open(old, mode):
    old.chmod(mode)
    os.utime(old, (0, 0))
    link = old.with_name("link")
    link.symlink_to(old)
    with written_whole(link) as file:
        (unfinished,) = old.parent.glob(".*.partial")
        assert mode_of(unfinished) & ~mode == 0
        file.write(b"longer")
    assert (mode_of(old), old.stat().st_size, link.is_symlink()) == (mode, 6, True)
    assert old.stat().st_mtime > time.time() - 3600


def test_a_new_file_gets_the_usual_mode(old):
    write_bytes(old.with_name("new"), b"new")
    assert mode_of(old.with_name("new")) == mode_of(old)


@posix
def test_root_keeps_the_owner_and_the_group(old):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(old, 1234, 5678)
    write_bytes(old, b"new")
    assert (old.stat().st_uid, old.stat().st_gid) == (1234, 5678)


@posix
def test_a_group_that_cannot_be_kept_passes_nothing_to_ours(old, monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    old.chmod(0o660)
    monkeypatch.setattr(os, "chown", refuse)
    write_bytes(old, b"new")
    assert (old.read_bytes(), mode_of(old)) == (b"new", 0o600)


@posix
def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FieldlabError, match="not an ordinary file"):
        write_bytes(tmp_path / "pipe", b"new")
    assert (tmp_path / "pipe").is_fifo()
