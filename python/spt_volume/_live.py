"""Storing and streaming the steps of a running simulation."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _arrays, _flags, _native

_AXES = {2: "yx", 3: "zyx", 4: "zyxc"}


class _Writer:
    _writer: _native.Writer | None = None
    _is_closed = False

    def _push(self, step: NDArray[Any], time: float | None) -> None:
        assert self._writer is not None
        step = step[np.newaxis] if step.ndim == 2 else step
        self._writer.push(step if step.ndim == 4 else step[..., np.newaxis], step.dtype.name, time)

    def _samples(self, step: ArrayLike) -> NDArray[Any]:
        if self._is_closed:
            raise ValueError(f"the {type(self).__name__} is closed")
        return _checked(np.require(_arrays.samples(step), requirements="A"))

    def close(self) -> None:
        """Lets go of the store, or ends the stream."""
        self._is_closed = True
        if self._writer is not None:
            self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _checked(step: NDArray[Any]) -> NDArray[Any]:
    if step.ndim not in _AXES:
        raise ValueError(f"a step is (z, y, x), (z, y, x, c) or (y, x), and this has the shape {step.shape}")
    return step


def _words(step: NDArray[Any], flags: list[str]) -> list[str]:
    return [f"--axes={_AXES[step.ndim]}", *flags]


class Appender(_Writer):
    """The only writer of an `.spt` or `.tvp` store. Once a step is pushed, it survives a crash and readers see it.

    The first step creates the store, unless it exists, and is then added to.

    Args:
        path: The store.
        max_error: The most that any voxel may change. A percentage needs `range`.
        force: Whether to start again in place of an existing store.
        **flags: Flags of `spt build` that describe the steps or the store, such as `spacing=(1, 1, 2)`,
            `units="mm"` or `time_units="s"`.
    """

    def __init__(
        self, path: _flags.Path, *, max_error: float | str | None = None, force: bool = False, **flags: Any
    ) -> None:
        flags = {"output": _flags.location(path), "max_error": max_error, "force": force, **flags}
        self._flags = _flags.words("Appender", flags)

    def push(self, step: ArrayLike, time: float | None = None) -> None:
        """Adds a step (z, y, x), (z, y, x, c) or (y, x), at `time` or else where the store's steps lead.

        Raises:
            ValueError: If it does not belong with the store's steps. The store is as it was.
            OSError: If it cannot be written, or the store has another writer.
        """
        samples = self._samples(step)
        if self._writer is None:
            self._writer = _native.Writer.appending(_words(samples, self._flags), _arrays.describe(samples))
        self._push(samples, time)


class Publisher(_Writer):
    """Serves steps over the network as they are made, as a predictive stream. It never waits for a reader.

    Args:
        shape: That of a step: (z, y, x), (z, y, x, c) or (y, x).
        dtype: That of its voxels.
        max_error: The most that any voxel may change. By default nothing is lost.
        listen: `"HOST:PORT"`, or a port on loopback. By default a free port on loopback. Nothing is encrypted.
        **flags: Flags of `spt serve` that describe the steps, such as `spacing=(1, 1, 2)`.
    """

    url: str
    """What `spt view` and `open` take. It ends with a secret token."""

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: DTypeLike = np.float32,
        *,
        max_error: float | None = None,
        listen: str | int | None = None,
        **flags: Any,
    ) -> None:
        like = _checked(np.broadcast_to(np.zeros((), dtype), shape))
        words = _flags.words("Publisher", {"max_error": max_error, "listen": listen, **flags})
        self._writer = _native.Writer.publishing(_words(like, words), _arrays.describe(like))
        self.url = self._writer.url

    def push(self, step: ArrayLike, time: float | None = None) -> None:
        """Publishes the next step.

        Raises:
            ValueError: If it has another shape or type.
        """
        self._push(self._samples(step), time)
