import tracemalloc

import numpy as np
import pytest
import spt_volume as sv
from conftest import waves
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

SHAPE = (3, 9, 11, 35)


@pytest.fixture(scope="module", params=["spt", "channels.spt", "tvp", "npy"])
def pair(request, tmp_path_factory):
    """A volume, and the array that it holds. Bricks are small, so that most keys cross several."""
    path = tmp_path_factory.mktemp("indexing") / f"a.{request.param}"
    array = waves(SHAPE)
    if request.param == "channels.spt":
        array = (np.stack([array, -array], -1) * 1000).astype(np.int16)
    if request.param == "npy":
        np.save(path, array)
    else:
        sv.build(array, path, brick=None if request.param == "tvp" else 4)
    return sv.open(path), array


def assert_same(got, expected):
    assert type(got) is type(expected)
    np.testing.assert_array_equal(got, expected, strict=True)


@st.composite
def mixed_keys(draw, shape):
    """Keys with every kind of term. Their arrays mostly broadcast, and sometimes reach outside."""
    common = draw(arrays.array_shapes(min_dims=1, max_dims=2, min_side=1, max_side=4))
    first = draw(st.integers(0, len(shape)))
    last = draw(st.integers(first, len(shape)))
    has_ellipsis = draw(st.booleans())
    terms = []
    for length in [*shape[:first], *([..., *shape[last:]] if has_ellipsis else [])]:
        if draw(st.integers(0, 7)) == 0:
            terms.append(draw(st.sampled_from([None, None, True, False])))
        if length is ...:
            terms.append(...)
            continue
        index = st.integers(-length, length - 1)
        indices = arrays.arrays(np.int16, st.sampled_from([common, common[-1:], (1,), ()]), elements=index)
        lists = indices.map(np.ndarray.tolist)
        outside = st.integers(-length - 1, length)
        terms.append(draw(st.one_of(st.slices(length), indices, lists, outside, arrays.arrays(bool, length))))
    return tuple(terms)


@given(data=st.data())
def test_basic_indexing_is_numpys(pair, data):
    volume, array = pair
    key = data.draw(arrays.basic_indices(array.shape, allow_newaxis=True))
    assert_same(volume[key], array[key])


@given(data=st.data())
def test_advanced_indexing_is_numpys_and_so_are_its_refusals(pair, data):
    volume, array = pair
    key = data.draw(mixed_keys(array.shape))
    try:
        expected = array[key]
    except IndexError:
        with pytest.raises(IndexError):
            volume[key]
    else:
        assert_same(volume[key], expected)


@given(data=st.data())
def test_outer_indexing_takes_every_combination(pair, data):
    volume, expected = pair
    key = [
        data.draw(st.one_of(st.slices(n), st.lists(st.integers(-n, n - 1), min_size=1, max_size=4)))
        for n in expected.shape
    ]
    for axis, term in enumerate(key):
        expected = expected[(slice(None),) * axis + (term,)]
    assert_same(volume.oindex[tuple(key)], expected)


def test_masks_of_several_axes(pair):
    volume, array = pair
    for key in [array > 0.9, (1, array[0] > 0.9), (..., array[0, 0] < -0.5, None), []]:
        assert_same(volume[key], array[key])


@pytest.mark.parametrize("key", [4, -5, 1.0, "T", (0,) * 5, (..., ...), [0.5], 2**70, (0, np.ones(3, bool))])
def test_bad_keys_are_index_errors(store, key):
    with pytest.raises(IndexError):
        sv.open(store)[key]


def test_scattered_points_do_not_read_the_box_around_them(store, field):
    volume = sv.open(store)
    points = tuple(np.random.default_rng(0).integers(0, length, 200) for length in field.shape)
    volume[points]
    tracemalloc.start()
    values = volume[points]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(values, field[points])
    assert peak < field.nbytes / 8


def test_only_the_bricks_that_are_asked_for_are_fetched(server, store, field):
    volume = sv.open(server.url)
    volume[0, 0, 0, 0]
    before = server.sent
    assert_same(volume[[0, 3], :8, :8, 40:48], field[[0, 3], :8, :8, 40:48])
    # One brick has a third of a step's voxels.
    assert 0 < server.sent - before < store.stat().st_size / 4
