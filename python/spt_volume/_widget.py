"""The viewer in a notebook's cell. Its pictures travel as the kernel's own messages, so it needs no port."""

import threading
from collections.abc import Mapping
from typing import Any

import anywidget
import traitlets

from . import _native


class Widget(anywidget.AnyWidget):
    """What `view` returns in a notebook. `close` ends it, and frees its memory."""

    _esm = _native.widget_script()
    height = traitlets.Int(600).tag(sync=True)

    def __init__(self, viewer: _native.Viewer, height: int) -> None:
        self._viewer = viewer
        # Only the view that connected last is shown.
        self._connections: dict[str, _native.Connection] = {}
        super().__init__(height=height)
        self.on_msg(self._take)

    def close(self) -> None:
        self._viewer.close()
        super().close()

    def _take(self, _widget: object, content: Mapping[str, Any], _buffers: object) -> None:
        if view := content.get("connect"):
            connection = self._viewer.connect()
            self._connections = {view: connection}
            threading.Thread(target=self._forward, args=(view, connection), daemon=True).start()
        elif leaving := self._connections.get(content.get("disconnect", "")):
            leaving.close()
        elif sending := self._connections.get(content.get("view", "")):
            sending.send(content["input"])

    def _forward(self, view: str, connection: _native.Connection) -> None:
        while (message := connection.receive()) is not None:
            self.send({"view": view}, [message])
