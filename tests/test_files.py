"""A file that is written atomically is either whole or as it was."""

import os
import stat

import pytest

from gpuselect.backend.files import write_atomically


def write(path, content, error=None):
    with write_atomically(path) as file:
        file.write(content)
        if error:
            raise error


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, error):
    write(tmp_path / "file", b"old")
    with pytest.raises(error):
        write(tmp_path / "file", b"new", error)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")
def test_permissions_and_links_are_those_of_an_ordinary_write(tmp_path):
    plain, path, link = tmp_path / "plain", tmp_path / "file", tmp_path / "link"
    plain.write_bytes(b"")
    write(path, b"old")
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    write(link, b"new")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", 0o600)


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
@pytest.mark.parametrize(
    ("name", "cause"),
    [("", "is a folder"), ("new/", "is a folder"), ("a/b", "does not exist"), ("pipe", "ordinary")],
)
def test_a_path_that_cannot_be_a_file_is_refused(tmp_path, name, cause):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match=cause):
        write(f"{tmp_path}/{name}", b"new")
