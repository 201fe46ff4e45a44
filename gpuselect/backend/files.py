"""Writing a file so that it is either whole or as it was."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

type FilePath = str | os.PathLike[str]


@contextmanager
def write_atomically(path: FilePath) -> Iterator[BinaryIO]:
    """A binary file that replaces `path` once the block ends without an error."""
    check_writable(path)
    target = Path(path).resolve()  # so that a link keeps pointing at the new file
    draft = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # no old file, or a file system with no permissions
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_writable(path: FilePath) -> None:
    """Raise the `OSError` that writing `path` would, before any long work is done for it."""
    target, name = Path(path).resolve(), os.fspath(path)
    if target.is_dir() or name.endswith(("/", os.sep)):
        raise OSError(errno.EISDIR, "It is a folder, and a file's name is needed", name)
    if target.exists() and not target.is_file():
        raise OSError(errno.EINVAL, "It is not an ordinary file", name)
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, "Its folder does not exist", name)
    if not all(os.access(place, os.W_OK) for place in (target.parent, target) if place.exists()):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), name)
