"""NumPy's indexing, over a reader that takes indices along each axis."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Picks: TypeAlias = range | list[int]
"""Indices along one axis. A range ascends."""

Read: TypeAlias = Callable[[Sequence[Picks]], NDArray[Any]]
"""Reads every combination of the picks of all axes into a new array."""

Indices: TypeAlias = NDArray[np.intp]

# Scattered points are read in groups that share a step and a brick. This is along t, z, y, x and c.
_GROUP_SHAPE = (1, 32, 32, 32, 4096)
_FORWARDS = slice(None)
_BACKWARDS = slice(None, None, -1)


def index(read: Read, shape: tuple[int, ...], key: Any) -> Any:
    """What NumPy would give for `array[key]`."""
    terms = key if type(key) is tuple else (key,)
    if len(terms) > len(shape):
        return _index_generally(read, shape, terms)
    # Plain integers and slices are most reads, and every microsecond shows in a small one.
    picks = []
    finish: list[int | slice] = []
    for term, length in zip(terms, shape, strict=False):
        if type(term) is slice:
            run = range(length)[term]
            picks.append(run if run.step > 0 else _reversed(run))
            finish.append(_FORWARDS if run.step > 0 else _BACKWARDS)
        elif (type(term) is int or isinstance(term, np.integer)) and -length <= term < length:
            start = int(term) % length
            picks.append(range(start, start + 1))
            finish.append(0)
        else:
            return _index_generally(read, shape, terms)
    picks.extend(map(range, shape[len(terms) :]))
    return read(picks)[tuple(finish)]


def _reversed(run: range) -> range:
    """Unlike that of `run[::-1]`, its end is inside the axis."""
    return range(run[-1], run[0] + 1, -run.step) if run else range(0)


def index_outer(read: Read, shape: tuple[int, ...], key: Any) -> Any:
    """As `index`, but each array picks along its own axis, whatever the others do."""
    terms = key if type(key) is tuple else (key,)
    if len(terms) > len(shape):
        raise IndexError(f"too many indices: the volume has {len(shape)} dimensions")
    terms += (_FORWARDS,) * (len(shape) - len(terms))
    wanted = [np.arange(length)[term] for term, length in zip(terms, shape, strict=True)]
    if any(indices.ndim > 1 for indices in wanted):
        raise IndexError("an outer index has only integers, slices and one-dimensional arrays")
    block = read([indices.ravel().tolist() for indices in wanted])
    return block[tuple(_FORWARDS if indices.ndim else 0 for indices in wanted)]


def _index_generally(read: Read, shape: tuple[int, ...], terms: tuple[Any, ...]) -> Any:
    # NumPy judges the key, and gives the result's shape, on an array whose elements take no room.
    stand_in = np.empty(shape, np.dtype([]))[terms]
    if stand_in.size == 0:
        return read([range(0)] * len(shape)).reshape(stand_in.shape)

    terms = tuple(map(_plain, terms))
    spare = len(shape) - sum(map(_axes_taken, terms))
    runs: dict[int, range] = {}
    points: dict[int, Indices] = {}
    axis = 0
    for term in terms:
        if isinstance(term, slice):
            runs[axis] = range(shape[axis])[term]
        elif isinstance(term, np.ndarray) and term.dtype == bool:
            points.update(enumerate(term.nonzero() if term.ndim else (), axis))
        elif isinstance(term, np.ndarray):
            points[axis] = term.astype(np.intp) % shape[axis]
        axis += spare if term is Ellipsis else _axes_taken(term)
    runs = {axis: runs.get(axis, range(length)) for axis, length in enumerate(shape) if axis not in points}

    flat = dict(
        zip(points, (indices.ravel() for indices in np.broadcast_arrays(*points.values())), strict=True)
    )
    values = _read_points(read, runs, flat)

    # The points take the place of the arrays in the key if those are neighbours, and else come first.
    places = [place for place, term in enumerate(terms) if isinstance(term, np.ndarray)]
    if places and places[-1] - places[0] == len(places) - 1:
        runs_before = sum(spare if term is Ellipsis else _axes_taken(term) for term in terms[: places[0]])
        values = np.moveaxis(values, 0, runs_before)
    result = values.reshape(stand_in.shape)
    return result if isinstance(stand_in, np.ndarray) else result[()]


def _plain(term: Any) -> Any:
    """A term as None, an ellipsis, a slice or an array."""
    if term is None or term is Ellipsis or isinstance(term, slice):
        return term
    array = np.asarray(term)
    return np.asarray(operator.index(term)) if array.dtype == object else array


def _axes_taken(term: Any) -> int:
    if term is None or term is Ellipsis:
        return 0
    return term.ndim if isinstance(term, np.ndarray) and term.dtype == bool else 1


def _read_points(read: Read, runs: dict[int, range], points: dict[int, Indices]) -> NDArray[Any]:
    """For each point, on the axes of `points`, the box of `runs` on the other axes."""
    if not points:
        return _read_group(read, runs, points)[np.newaxis]
    count = len(next(iter(points.values())))
    combinations = math.prod(len(np.unique(indices)) for indices in points.values())
    if combinations <= count:
        return _read_group(read, runs, points)

    # All combinations of scattered points' indices can be most of the volume.
    cells = np.array([indices // _GROUP_SHAPE[axis] for axis, indices in points.items()])
    order = np.lexsort(cells[::-1])
    starts = np.flatnonzero(np.diff(cells[:, order]).any(axis=0)) + 1
    result = None
    for group in np.split(order, starts):
        values = _read_group(read, runs, {axis: indices[group] for axis, indices in points.items()})
        if result is None:
            result = np.empty((count, *values.shape[1:]), values.dtype)
        result[group] = values
    assert result is not None
    return result


def _read_group(read: Read, runs: dict[int, range], points: dict[int, Indices]) -> NDArray[Any]:
    distinct = {axis: np.unique(indices) for axis, indices in points.items()}
    picks: dict[int, Picks] = {axis: indices.tolist() for axis, indices in distinct.items()}
    picks |= {axis: run if run.step > 0 else _reversed(run) for axis, run in runs.items()}
    block = read([picks[axis] for axis in sorted(picks)])
    block = np.flip(block, tuple(axis for axis, run in runs.items() if run.step < 0))
    block = block.transpose([*points, *runs])

    places = tuple(np.searchsorted(distinct[axis], indices) for axis, indices in points.items())
    point_shape = block.shape[: len(points)]
    if points and np.array_equal(
        np.ravel_multi_index(places, point_shape), np.arange(math.prod(point_shape))
    ):
        # They are in order already, so a large read need not be copied.
        return block.reshape(-1, *block.shape[len(points) :])
    return np.asarray(block[places])
