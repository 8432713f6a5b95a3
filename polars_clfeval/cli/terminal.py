"""The terminal: notes, progress and signals. Text from the data stays inert."""

import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from polars_clfeval.display.text import inert

_QUIET_SECONDS = 1.0
_CLEAR_LINE = "\r\x1b[K"


def first_paragraph(error: BaseException) -> str:
    """Polars follows a message with the plan that it came from."""
    return " ".join(str(error).strip().partition("\n\n")[0].split()).rstrip(".")


def note(*lines: str) -> None:
    # click strips the escape, but not the carriage return, where there is no terminal.
    start = _CLEAR_LINE if sys.stderr.isatty() else ""
    click.echo(start + "\n".join(map(inert, lines)), err=True)


@contextmanager
def on_signal(number: signal.Signals, handler: Callable[..., object] | int) -> Iterator[None]:
    """A signal that the caller has us ignore, as for a job in the background, stays ignored."""
    before = signal.getsignal(number)
    signal.signal(number, before if before == signal.SIG_IGN else handler)
    try:
        yield
    finally:
        signal.signal(number, before)


@contextmanager
def progress(activity: str) -> Iterator[None]:
    """Show on a terminal that long work goes on. Polars tells no fraction, so this shows time."""
    if not sys.stderr.isatty():
        yield
        return
    done, started = threading.Event(), time.monotonic()

    def show() -> None:
        wait, ticks = _QUIET_SECONDS, 0
        while not done.wait(wait):
            spinner, seconds = "|/-\\"[ticks % 4], time.monotonic() - started
            click.echo(f"{_CLEAR_LINE}{spinner} {activity}: {seconds:.0f} s", err=True, nl=False)
            wait, ticks = 0.2, ticks + 1
        if ticks:
            click.echo(_CLEAR_LINE, err=True, nl=False)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
