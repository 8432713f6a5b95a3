"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from polars_clfeval.errors import ClfError


def writable_target(path: str | os.PathLike[str]) -> Path:
    """The file that a path names, once links are followed."""
    given = Path(os.path.expanduser(path))
    if os.path.exists(given) and not given.is_file():
        raise ClfError(
            f"Cannot write {os.fspath(path)!r}: it is a folder or a device. Name a file."
        )
    target = Path(os.path.realpath(given))
    if not (target.parent.is_dir() and os.access(target.parent, os.W_OK)):
        raise ClfError(
            f"Cannot write {os.fspath(path)!r}. Choose a folder that exists and that you may"
            " write to."
        )
    return target


@contextmanager
def write_whole(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write bytes to. It takes the place of `path` only if the block ends normally.

    A file that is replaced keeps its permissions.
    """
    target = writable_target(path)
    draft = target.with_name(f".clfeval-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
