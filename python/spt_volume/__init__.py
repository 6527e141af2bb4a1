"""Open, build and render volumes that are too big to load.

>>> import spt_volume as sv
>>> sv.build(array, "run.spt", max_error=0.01)
>>> volume = sv.open("run.spt")
>>> volume[3, :, 0:64, ::2]
>>> sv.render(volume, time=3, mode="mip")

Keyword arguments are the flags of the `spt` command, with underscores.
"""

import importlib
from typing import TYPE_CHECKING

from ._native import __version__

if TYPE_CHECKING:
    from ._building import BuildReport, build
    from ._description import Axis, Channel, Segment
    from ._live import Appender, Publisher
    from ._rendering import Picture, render
    from ._viewing import view
    from ._volume import Volume, open

__all__ = [
    "Appender",
    "Axis",
    "BuildReport",
    "Channel",
    "Picture",
    "Publisher",
    "Segment",
    "Volume",
    "__version__",
    "build",
    "open",
    "render",
    "view",
]

# Names are imported on first use, so that the `spt` command spends neither time nor memory on NumPy.
_MODULES = {
    "Appender": "._live",
    "Axis": "._description",
    "BuildReport": "._building",
    "Channel": "._description",
    "Picture": "._rendering",
    "Publisher": "._live",
    "Segment": "._description",
    "Volume": "._volume",
    "build": "._building",
    "open": "._volume",
    "render": "._rendering",
    "view": "._viewing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(importlib.import_module(_MODULES[name], __name__), name)
        return value

    def __dir__() -> list[str]:
        return __all__
