"""Pictures and movies."""

import json
import os
from collections.abc import Mapping
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _flags, _native, _running
from ._progress import Progress


class Picture:
    """What `render` drew. It shows in a notebook, and `numpy.asarray` gives its pixels.

    They are (height, width, 3), or (frames, height, width, 3) for a movie. With `background="none"` there is a
    fourth component: straight alpha.
    """

    stats: list[dict[str, Any]]
    """For each frame, what `spt render --stats` writes: its time, bricks, bytes and error."""

    def __init__(self, pixels: NDArray[np.uint8], stats: list[dict[str, Any]], fps: int) -> None:
        self._pixels = pixels
        self._fps = fps
        self.stats = stats

    @property
    def shape(self) -> tuple[int, ...]:
        return self._pixels.shape

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        pixels = np.asarray(self._pixels, dtype)
        return pixels.copy() if copy else pixels

    def __repr__(self) -> str:
        height, width, _ = self.shape[-3:]
        return f"<spt_volume.Picture of {len(self.stats)} frame(s), {width} x {height}>"

    def _repr_png_(self) -> bytes:
        return _native.encode_png(self._pixels.reshape(-1, *self.shape[-3:]), self._fps)


@overload
def render(
    source: _running.Source,
    output: None = None,
    *,
    scene: Mapping[str, Any] | _flags.Path | None = None,
    progress: Progress = True,
    **flags: Any,
) -> Picture: ...
@overload
def render(
    source: _running.Source,
    output: _flags.Path,
    *,
    scene: Mapping[str, Any] | _flags.Path | None = None,
    progress: Progress = True,
    **flags: Any,
) -> None: ...
def render(
    source: _running.Source,
    output: _flags.Path | None = None,
    *,
    scene: Mapping[str, Any] | _flags.Path | None = None,
    progress: Progress = True,
    **flags: Any,
) -> Picture | None:
    """Draws a picture or a movie, on a GPU if there is one. What is not given is chosen from the data.

    Args:
        source: A `Volume`, whose tolerance is the default, or anything that `build` takes.
        output: `picture.png`, `frame_%04d.png`, or one `.apng`, `.mp4`, `.mov`, `.mkv` or `.webm` file. With
            none, the frames are returned.
        scene: The fields of a scene file as a dict, or such a file. Flags take precedence over it.
        progress: Whether to show a bar, or a function of the frames that are done and the frames in all.
        **flags: Any flag of `spt render`, such as `time=3`, `time=slice(0, 10)`, `size=(800, 600)`,
            `mode="mip"`, `window=(0, 1)`, `cmap="magma"`, `orbit=120` or `labels=True`.

    Raises:
        OSError: If reading or writing fails.
        ValueError: If the scene or an option does not fit.
    """
    is_dict = isinstance(scene, Mapping)
    text = json.dumps(scene, default=_plain) if is_dict else None
    output = None if output is None else os.path.expanduser(output)
    outcome = _running.run(
        "render", source, {"output": output, "scene": None if is_dict else scene, **flags}, progress, text
    )
    if output is not None:
        return None
    pixels = np.frombuffer(outcome.pixels, np.uint8).reshape(len(outcome.stats), *outcome.frame_shape)
    # A range of one step is still a movie, as a slice of one is still an array.
    is_movie = len(pixels) != 1 or isinstance(flags.get("time"), slice | range) or bool(flags.get("length"))
    return Picture(
        pixels if is_movie else pixels[0], list(map(json.loads, outcome.stats)), flags.get("fps") or 24
    )


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a scene cannot hold a {type(value).__name__}")
