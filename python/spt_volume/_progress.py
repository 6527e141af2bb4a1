"""How progress and notes are shown."""

import logging
import sys
import threading
from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = bool | Callable[[int, int], object]
"""True for a bar, False for none, or a function of the work that is done and the work in all."""

Watcher: TypeAlias = Callable[[str, int, int, float], object]
"""Takes a task's name, the work done, the work in all and the seconds so far, ten times a second."""

log = logging.getLogger("spt_volume")

_QUIET_SECONDS = 1.0
_BAR = 30
_LINE = 70


def watcher(progress: Progress) -> Watcher | None:
    if callable(progress):
        return lambda _task, done, total, _seconds: progress(done, total)
    return draw if progress else None


def draw(task: str, done: int, total: int, seconds: float) -> None:
    """Shows a bar in a terminal or a notebook, and wipes it at the end."""
    is_seen = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    # The reads on other threads are parts of someone else's work, such as dask's.
    if seconds < _QUIET_SECONDS or not is_seen or threading.current_thread() is not threading.main_thread():
        return
    line = ""
    if done < total:
        bar = "#" * (_BAR * done // total)
        line = f"{task} [{bar:-<{_BAR}}] {100 * done // total}% in {seconds:.0f} s"
    print(f"\r{line:<{_LINE}}", end="" if line else "\r", file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """`text` with its control characters spelt out, so that nothing in a file can act on a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
