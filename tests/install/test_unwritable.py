"""On Windows, `tempfile` tries for hours in a folder that refuses it. So it must never get one."""

import importlib.util
import tempfile
from pathlib import Path

import pytest

import fieldlab as fl
from fieldlab.compute import jit
from fieldlab.core.files import require_writable

KERNEL = "from fieldlab.compute.jit import f64, kernel\n@kernel(f64)\ndef twice(x): return 2 * x\n"


@pytest.fixture
def refuse(monkeypatch):
    """Makes folders refuse new files. Permissions would not stop root, nor anyone on Windows."""
    folders = []
    touch, make_temporary = Path.touch, tempfile._mkstemp_inner

    def is_refused(path):
        return any(Path(path).is_relative_to(folder) for folder in folders)

    def refusing_touch(path, *arguments, **options):
        if is_refused(path):
            raise PermissionError(13, "Permission denied")
        touch(path, *arguments, **options)

    def watched_temporary(folder, *arguments):
        if is_refused(folder):
            pytest.fail(f"tempfile was given {folder}")
        return make_temporary(folder, *arguments)

    monkeypatch.setattr(Path, "touch", refusing_touch)
    monkeypatch.setattr(tempfile, "_mkstemp_inner", watched_temporary)
    monkeypatch.setattr(tempfile, "_O_TMPFILE_WORKS", False, raising=False)  # Linux's short cut
    return folders.append


@pytest.fixture
def compile_kernel(tmp_path, monkeypatch):
    """Gives the folders that then hold compiled code."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    source = tmp_path / "source/k.py"
    source.parent.mkdir()
    source.write_text(KERNEL)

    def compiled():
        spec = importlib.util.spec_from_file_location("k", source)
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(jit.sys.modules, "k", module)
        spec.loader.exec_module(module)
        assert module.twice(2) == 4
        return {path.relative_to(tmp_path).parts[0] for path in tmp_path.rglob("*.nbc")}

    return compiled


@pytest.mark.parametrize(
    ("refusing", "used"), [([], {"cache"}), (["cache"], {"source"}), (["cache", "source"], set())]
)
def test_kernels_are_kept_where_they_can_be(refuse, compile_kernel, tmp_path, refusing, used):
    for name in refusing:
        refuse(tmp_path / name)
    assert compile_kernel() == used


def test_a_folder_of_kernels_that_another_user_made(refuse, compile_kernel, tmp_path):
    compile_kernel()
    refuse(*(tmp_path / "cache").iterdir())
    assert compile_kernel() == {"cache", "source"}


def test_a_bundle_never_writes_in_itself(refuse, compile_kernel, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.frozen", True, raising=False)
    refuse(tmp_path / "cache")
    assert compile_kernel() == set()


def test_an_output_is_refused_at_once(refuse, tmp_path):
    refuse(tmp_path)
    with pytest.raises(fl.FieldlabError, match=r"Cannot write .* Permission denied"):
        require_writable(tmp_path / "a.fieldlab")


def test_a_download_is_refused_at_once(refuse, tmp_path):
    refuse(tmp_path)
    with pytest.raises(fl.FieldlabError, match="cannot be stored"):
        fl.load_data("usps")
