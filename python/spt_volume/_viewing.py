"""The viewer: in a notebook's cell, a window or a browser."""

import json
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from . import _flags, _native, _rendering, _running

if TYPE_CHECKING:
    from ._widget import Widget


def view(
    source: _running.Source,
    *,
    scene: Mapping[str, Any] | _flags.Path | None = None,
    height: int = 600,
    **flags: Any,
) -> "Widget | None":
    """Explores a volume. In a notebook it returns a widget; elsewhere it opens a window, and waits until that closes.

    Args:
        source: A `Volume`, or anything that `build` takes.
        scene: The fields of a scene file as a dict, or such a file. Flags take precedence over it.
        height: That of the widget, in CSS pixels.
        **flags: Any flag of `spt view`, such as `time=3`, `mode="mip"` or `cmap="magma"`. With `web=True`, it prints
            an address for a browser, and serves that until it is interrupted.

    Raises:
        ImportError: In a notebook, if `anywidget` is not installed.
        OSError: If reading fails.
        RuntimeError: If there is no display for a window.
        ValueError: If the scene or an option does not fit.
    """
    viewer = _native.Viewer()
    is_dict = isinstance(scene, Mapping)
    text = json.dumps(scene, default=_rendering._plain) if isinstance(scene, Mapping) else None

    def run() -> None:
        _running.run("view", source, {"scene": None if is_dict else scene, **flags}, False, text, viewer)

    if flags.get("web"):
        run()
        return None
    if _is_in_notebook():
        try:
            from ._widget import Widget
        except ImportError as error:
            raise ImportError("the viewer needs anywidget in a notebook: pip install anywidget") from error
        _open(viewer, run)
        return Widget(viewer, height)
    _open(viewer, run)
    try:
        viewer.show_window()
    finally:
        viewer.close()
    return None


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel") or "marimo" in sys.modules


def _open(viewer: _native.Viewer, run: Callable[[], None]) -> None:
    """Waits until `run`, on a thread that lasts as long as `viewer`, has opened the volume."""
    failures: list[Exception] = []
    is_waiting = True

    def keep_running() -> None:
        try:
            run()
        except Exception as error:
            failures.append(error)
            if not is_waiting:
                raise
        finally:
            viewer.close()

    thread = threading.Thread(target=keep_running, name="spt view", daemon=True)
    thread.start()
    try:
        while thread.is_alive() and not viewer.is_open:
            time.sleep(0.01)
    except BaseException:
        viewer.close()
        raise
    finally:
        is_waiting = False
    if failures:
        raise failures[0]
