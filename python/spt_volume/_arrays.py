"""A user's arrays as the variables of a file, which the library reads as it does NetCDF's."""

import functools
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

Attribute: TypeAlias = str | list[int] | list[float]
Compute: TypeAlias = Callable[[Any], Any]
"""Turns a piece of a dask array into a NumPy array."""

# xarray keeps these when it unpacks values or does arithmetic, after which they would mask good voxels.
_STALE_ATTRIBUTES = ("valid_range", "valid_min", "valid_max")


class Sliceable(Protocol):
    """Whatever has a shape, a type and slices."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> Any: ...
    def __getitem__(self, key: Any, /) -> Any: ...


@dataclass(frozen=True)
class Variable:
    name: str
    dimensions: list[tuple[str, int]]
    dtype: str
    attributes: dict[str, Attribute]
    chunks: list[int] | None
    read: Callable[[tuple[slice, ...]], NDArray[Any]]
    """Gives a box as a contiguous array of `dtype`."""


@dataclass(frozen=True)
class Arrays:
    variables: list[Variable]
    attributes: dict[str, Attribute]
    chosen: str | None
    """The variable to read, unless `var` is to say."""
    fingerprint: int | None = None
    """What the parts of one build have in common."""


def describe(source: Any, compute: Compute = np.asanyarray) -> Arrays:
    """Describes an array, or an xarray's data array or data set, with at most one voxel read."""
    xarray = sys.modules.get("xarray")
    if xarray and isinstance(source, xarray.Dataset):
        return Arrays(_of_xarray(source, source.data_vars, compute), _attributes(source.attrs), None)
    if xarray and isinstance(source, xarray.DataArray):
        name = "" if source.name is None or source.name in source.coords else str(source.name)
        return Arrays(_of_xarray(source, {name: source}, compute), {}, name)
    if not all(hasattr(source, name) for name in ("shape", "dtype", "__getitem__")):
        raise TypeError(f"a {type(source).__name__} is no path, and has no shape, dtype and slices")
    names = getattr(source, "dimensions", None) or getattr(
        getattr(source, "metadata", None), "dimension_names", None
    )
    if not isinstance(names, tuple) or len(names) != len(source.shape):
        names = [None] * len(source.shape)
    variable = _variable(
        name="",
        array=source,
        dimensions=[name or "" for name in names],
        attributes=_attributes(getattr(source, "attrs", {})),
        chunks=getattr(source, "chunks", None),
        dtype=_dtype_of_slices(source),
        take=functools.partial(_take, source, compute),
    )
    return Arrays([variable], {}, "")


def _take(array: Any, compute: Compute, box: tuple[slice, ...]) -> Any:
    piece = array[box]
    return compute(piece) if hasattr(piece, "dask") else piece


def _take_of_xarray(variable: Any, compute: Compute, box: tuple[slice, ...]) -> Any:
    piece = variable[box].data
    return compute(piece) if hasattr(piece, "dask") else piece


def _dtype_of_slices(array: Any) -> np.dtype[Any]:
    """A reader that unpacks or masks, such as netCDF4's, gives slices of another type than it declares."""
    if hasattr(array, "dask"):
        return _dtype_of(array._meta)
    return _dtype_of(np.asanyarray(array[(slice(0, 1),) * len(array.shape)]))


def _dtype_of(piece: NDArray[Any]) -> np.dtype[Any]:
    # Only a float can hold NaN, and none holds every 64-bit integer.
    if np.ma.isMaskedArray(piece) and piece.dtype.kind in "biu" and piece.dtype.itemsize < 8:
        return np.result_type(piece.dtype, np.float32)
    return piece.dtype


def _variable(
    *,
    name: str,
    array: Any,
    dimensions: list[str],
    attributes: dict[str, Attribute],
    chunks: Any,
    dtype: np.dtype[Any],
    take: Callable[[tuple[slice, ...]], Any],
) -> Variable:
    if not all(isinstance(length, int | np.integer) for length in array.shape):
        raise ValueError(f"the array's shape, {array.shape}, is not known")
    stored = sample_type(dtype)
    if isinstance(chunks, tuple) and len(chunks) == len(dimensions):
        # dask lists the length of every chunk along an axis.
        chunks = [max(int(np.max(along)), 1) for along in chunks]
    else:
        chunks = None

    def read(box: tuple[slice, ...]) -> NDArray[Any]:
        piece = samples(take(box), stored)
        shape = tuple(along.stop - along.start for along in box)
        if piece.shape != shape:
            raise ValueError(f"the array gave a slice of shape {piece.shape} for one of {shape}")
        # A scalar, such as the time of a single step, would export a buffer with no shape.
        return np.atleast_1d(piece)

    return Variable(
        name, list(zip(dimensions, array.shape, strict=True)), stored.name, attributes, chunks, read
    )


def sample_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type in which values of `dtype` are stored."""
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")


def samples(piece: Any, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
    """`piece` as a contiguous array, with NaN where it is masked. A change of type that loses values is refused."""
    piece = np.asanyarray(piece)
    dtype = sample_type(_dtype_of(piece)) if dtype is None else dtype
    result = np.asarray(piece).astype(dtype, order="C", casting="safe", copy=False)
    if np.ma.is_masked(piece):
        if dtype.kind != "f":
            raise ValueError(f"masked voxels cannot be stored as {dtype}; convert the array to floats")
        return np.where(np.ma.getmaskarray(piece), dtype.type(np.nan), result).astype(dtype, "C", copy=False)
    return result


def _attributes(attributes: Mapping[Any, Any]) -> dict[str, Attribute]:
    """Those that are text or a few numbers."""
    result: dict[str, Attribute] = {}
    for name, value in attributes.items():
        if isinstance(value, str | bytes):
            result[str(name)] = value if isinstance(value, str) else value.decode(errors="replace")
            continue
        items = np.ravel(value).tolist() if isinstance(value, np.ndarray | np.generic) else value
        items = list(items) if isinstance(items, list | tuple) else [items]
        if items and all(isinstance(item, int | float) for item in items):
            result[str(name)] = items
    return result


def _of_xarray(source: Any, arrays: Mapping[Any, Any], compute: Compute) -> list[Variable]:
    import xarray

    # A dimension with text for labels, as `Dataset.to_dataarray` makes, is that of the channels.
    labels = {
        name: index.astype(str).tolist()
        for name, index in source.indexes.items()
        if index.inferred_type == "string" and name in source.dims and str(name).lower() not in ("t", "time")
    }

    def described(name: Any, variable: Any, more: dict[str, Attribute]) -> Variable:
        attributes = _attributes(
            {key: variable.attrs[key] for key in variable.attrs if key not in _STALE_ATTRIBUTES}
        )
        named = [dimension for dimension in variable.dims if dimension in labels]
        if len(named) == 1:
            attributes["channel_names"] = "\n".join(labels[named[0]])
        preferred = variable.encoding.get("preferred_chunks", {})
        of_file = tuple(preferred[dimension] for dimension in variable.dims if dimension in preferred)
        return _variable(
            name=str(name),
            array=variable,
            dimensions=["channel" if [dimension] == named else str(dimension) for dimension in variable.dims],
            attributes=attributes | more,
            chunks=variable.chunks or (None if variable._in_memory else of_file),
            dtype=variable.dtype,
            take=functools.partial(_take_of_xarray, variable, compute),
        )

    variables = [
        described(name, array.variable, {"coordinates": " ".join(map(str, array.coords))})
        for name, array in arrays.items()
    ]
    for name, coordinate in source.coords.items():
        variable = coordinate.variable.to_base_variable()
        if variable.ndim <= 1 and name not in labels:
            variable.encoding = _encoding_of_dates(coordinate)
            variable = xarray.conventions.encode_cf_variable(variable.compute(), name=name)
        if variable.dtype.kind in "iuf":
            variables.append(described(name, variable, {}))
    return variables


def _encoding_of_dates(coordinate: Any) -> dict[str, str]:
    """How dates become CF's numbers: in the units of their file, if they came from one."""
    encoding = {key: coordinate.encoding[key] for key in ("units", "calendar") if key in coordinate.encoding}
    microseconds = getattr(getattr(coordinate, "dt", None), "microsecond", None)
    if microseconds is None:
        return encoding
    if not microseconds.any():
        # xarray would count from each array's first date, and then a later one could not be appended.
        encoding.setdefault("units", "seconds since 1970-01-01")
    return encoding | {"dtype": "float64"}
