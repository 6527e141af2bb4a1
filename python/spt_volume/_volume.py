"""A volume as a lazy array."""

import html
import math
import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _flags, _indexing, _native, _progress
from ._description import Axis, Channel
from ._opening import Opened

if TYPE_CHECKING:
    import xarray

_CHUNK_BYTES = 32 << 20
# A task of dask's costs about as much as reading this, but there must be enough tasks for all threads.
_LEAST_CHUNK_BYTES = 2 << 20
_LEAST_CHUNKS = 64
_BRICK = 32


def open(
    path: _flags.Paths,
    *,
    tolerance: float | str | None = None,
    memory: int | str | None = None,
    **flags: Any,
) -> "Volume":
    """Opens a store, a URL, or the files of any input that `spt` reads. It reads no voxel.

    Args:
        path: A file, folder, pattern or URL, or a list of files.
        tolerance: The most that a voxel may be from the original's, such as `0.05` or `"1%"`. A store then
            reads less. By default reads give its finest data.
        memory: The most to hold in caches and buffers, such as `"2G"`. The arrays that reads return are yours.
        **flags: How to understand an input, such as `var=["T", "cloud"]`, `axes="tzyx"` or `spacing=(1, 1, 2)`,
            and what to make of it, such as `derive={"speed": "mag(U, V, W)"}`, `with_=path` or `heights="auto"`.

    Raises:
        OSError: If a file is missing or cannot be read.
        ValueError: If a file is damaged or ambiguous, or an option does not fit.
    """
    words = _flags.words("open", {"tolerance": tolerance, "memory": memory, **flags})
    opened = Opened(_flags.locations(path), tuple(words))
    for note in opened.level(0).native.notes:
        _progress.log.warning("note: %s", _progress.printable(note))
    return Volume(opened, 0, None)


class Volume:
    """A lazy array (t, z, y, x), with a last axis c if it has several channels. `open` makes one.

    Indexing follows NumPy, reads only the bricks or chunks that it needs, and returns a NumPy array. Values are
    physical: any scale and offset are applied, and missing voxels are NaN.

    Threads may share a volume. A pickle holds only its path and options.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __init__(self, opened: Opened, level: int, channel: int | None) -> None:
        self._opened = opened
        self._level = level
        self._channel = channel
        self._description = opened.level(level).description
        count = len(self.channels)
        self.shape = self._description.shape + ((count,) if count > 1 else ())
        self.dtype = self._description.dtype if count > 1 else self.channels[0].dtype
        # The library always takes five axes.
        first = channel or 0
        self._hidden_picks = () if count > 1 else (range(first, first + 1),)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of all of it as an array."""
        return self.size * self.dtype.itemsize

    @property
    def axes(self) -> tuple[Axis, ...]:
        """The names, units and positions along t, z, y and x."""
        return self._description.axes

    @property
    def affine(self) -> NDArray[np.float64]:
        """The 4 x 4 transform from positions (x, y, z, 1) to the world."""
        return self._description.affine.copy()

    @property
    def attrs(self) -> dict[str, str]:
        """Anything else that the input says of itself."""
        return dict(self._description.attributes)

    @property
    def channels(self) -> tuple[Channel, ...]:
        """The name, units and error bound of each channel."""
        channels = self._description.channels
        return channels if self._channel is None else (channels[self._channel],)

    @property
    def chunks(self) -> tuple[int, ...]:
        """A good shape for dask's chunks: whole bricks and up to about 32 MiB, of one step unless those are tiny."""
        step_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        steps = min(_LEAST_CHUNK_BYTES // step_bytes, self.shape[0] // _LEAST_CHUNKS)
        chunk = [max(steps, 1), *self.shape[1:]]
        for axis in (1, 2, 3):
            layer_bytes = math.prod(chunk) // chunk[axis] * self.dtype.itemsize
            chunk[axis] = min(chunk[axis], max(_CHUNK_BYTES // layer_bytes // _BRICK, 1) * _BRICK)
        return tuple(chunk)

    def channel(self, which: str | int) -> "Volume":
        """One channel, by its name or index, as a lazy array (t, z, y, x)."""
        names = [channel.name for channel in self.channels]
        if isinstance(which, str) and which not in names:
            raise KeyError(f"{self._name} has no channel {which!r}; it has {', '.join(map(repr, names))}")
        index = names.index(which) if isinstance(which, str) else operator.index(which)
        if not -len(names) <= index < len(names):
            raise IndexError(f"channel {index} is outside the volume's channels 0:{len(names)}")
        return self if len(names) == 1 else Volume(self._opened, self._level, index % len(names))

    @property
    def levels(self) -> tuple["Volume", ...]:
        """This volume and its coarser levels of detail, as lazy arrays. Their `axes` say where samples lie."""
        count = self._opened.level(0).native.levels
        return tuple(Volume(self._opened, level, self._channel) for level in range(self._level, count))

    @property
    def oindex(self) -> "_OuterIndexer":
        """Indexes as Zarr's `oindex` does: `v.oindex[[0, 5], :, [1, 2, 3]]` takes every combination."""
        return _OuterIndexer(self)

    def to_xarray(self, **options: Any) -> "xarray.Dataset":
        """A lazy data set with a variable for each channel. `options` are those of `xarray.open_dataset`."""
        import xarray

        from ._xarray import Backend

        return xarray.open_dataset(self, engine=Backend, **options)  # type: ignore[arg-type]

    def __getitem__(self, key: Any) -> Any:
        return _indexing.index(self._read, self.shape, key)

    def _read(self, picks: Sequence[_indexing.Picks]) -> NDArray[Any]:
        out = np.empty(tuple(map(len, picks)), self.dtype)
        if out.size:
            self._native().read(out, (*picks, *self._hidden_picks), _progress.draw)
        return out

    def _native(self) -> _native.Volume:
        return self._opened.level(self._level).native

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a volume is not in memory, so it cannot be an array without a copy")
        return np.asarray(self[()], dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        return (self[step] for step in range(len(self)))

    def __reduce__(self) -> tuple[object, ...]:
        return Volume, (self._opened, self._level, self._channel)

    def __dask_tokenize__(self) -> object:
        return "spt_volume.Volume", repr(self._opened.recipe()), self._level, self._channel

    @property
    def _name(self) -> str:
        first, *others = self._opened.names
        return f"{first} and {len(others)} more" if others else first

    def _rows(self) -> list[tuple[str, str]]:
        shape = ", ".join(f"{letter}: {length}" for letter, length in zip("tzyxc", self.shape, strict=False))
        rows = [("shape", f"({shape}) of {self.dtype}, {_size(self.nbytes)}")]
        if self._level or len(self.levels) > 1:
            rows.append(("level", f"{self._level}, with {len(self.levels) - 1} coarser"))
        for axis in self.axes:
            if axis.positions is not None and len(axis.positions):
                rows.append((axis.name, f"{axis.positions[0]:g} to {axis.positions[-1]:g} {axis.units}"))
        for channel in self.channels:
            error = f"within {channel.max_error:g}" if channel.max_error else "exact"
            facts = [channel.name, channel.units, "low-passed" if self._level else error]
            rows.append(("channel", ", ".join(filter(None, facts))))
        return rows

    def __repr__(self) -> str:
        lines = [
            f"<spt_volume.Volume {self._name}>",
            *(f"  {label:<9} {text}" for label, text in self._rows()),
        ]
        return "\n".join(_progress.printable(line.rstrip()) for line in lines)

    def _repr_html_(self) -> str:
        cell = '<td style="text-align: left">'
        rows = "".join(
            f"<tr>{cell}<b>{html.escape(label)}</b></td>{cell}{html.escape(text)}</td></tr>"
            for label, text in self._rows()
        )
        return f"<p><code>spt_volume.Volume</code> {html.escape(self._name)}</p><table>{rows}</table>"


class _OuterIndexer:
    def __init__(self, volume: Volume) -> None:
        self._volume = volume

    def __getitem__(self, key: Any) -> Any:
        return _indexing.index_outer(self._volume._read, self._volume.shape, key)


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 5)
    return f"{count / 1024**power:.4g} {['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'][power]}"
