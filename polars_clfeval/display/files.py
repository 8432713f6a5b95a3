"""Writes a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from polars_clfeval.errors import ClfError


@contextmanager
def write_whole(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file to write bytes to. It takes the place of `path` only if the block ends normally.

    A link is followed, and a file that is replaced keeps its permissions.
    """
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if target.exists() and not target.is_file():
        raise ClfError(
            f"Cannot write {os.fspath(path)!r}: it is a folder or a device. Name a file."
        )
    draft = target.with_name(f".clfeval-{os.urandom(8).hex()}.tmp")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise ClfError(
            f"Cannot write {os.fspath(path)!r}: {error.strerror}. Choose a folder that exists and"
            " that you may write to."
        ) from error
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
