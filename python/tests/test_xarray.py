import pickle

import numpy as np
import pytest
import spt_volume as sv
import xarray as xr
from conftest import waves
from numpy.testing import assert_array_equal

TIMES = {
    "dates": xr.date_range("2021-03-04T05:00", periods=3, freq="90min"),
    "360_day": xr.date_range("2000-02-29", periods=3, freq="D", calendar="360_day", use_cftime=True),
    "numbers": ("time", [0.5, 1.0, 4.0], {"units": "ms"}),
}


def ocean(time=TIMES["dates"]):
    values = waves((3, 5, 6, 40))
    values[:, 3:, :2] = np.nan
    coordinates = {
        "time": time,
        "depth": ("depth", [0.0, 10, 25, 60, 200], {"units": "m", "positive": "down"}),
        "lat": ("lat", np.linspace(50, 40, 6), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(40) * 0.1, {"units": "degrees_east"}),
    }
    return xr.DataArray(
        values, coordinates, list(coordinates), "TEMP", {"units": "degC", "long_name": "Temperature"}
    )


@pytest.mark.parametrize("time", TIMES)
@pytest.mark.parametrize("name", ["a.spt", "a.tvp"])
def test_a_data_array_comes_back(name, time):
    original = ocean(TIMES[time])
    sv.build(original.chunk(time=1), name)
    back = xr.open_dataarray(name)
    xr.testing.assert_equal(back, original)
    assert (back.name, back.attrs) == (original.name, original.attrs)
    for axis in original.dims:
        assert original[axis].attrs.items() <= back[axis].attrs.items()


def test_a_store_comes_back_through_xarray():
    turned = [[0, -1, 0, 5], [1, 0, 0, 6], [0, 0, 1, 7]]
    sv.build(xr.Dataset({"T": ocean(), "S": -ocean()}).to_dataarray(), "a.spt", affine=turned)
    dataset = xr.open_dataset("a.spt", chunks={})
    assert list(dataset) == ["T", "S"]
    assert dataset["S"].data.numblocks == (3, 1, 1, 1)
    xr.testing.assert_equal(dataset["S"], -ocean())
    sv.build(dataset, "b.spt", var="S")
    xr.testing.assert_identical(xr.open_dataset("b.spt"), dataset[["S"]])
    assert_array_equal(sv.open("b.spt").affine[:3], turned)


def test_a_data_set_comes_back_with_the_type_and_bound_of_each_variable():
    mask = (ocean() > 0).astype("i2").assign_attrs(units="1")
    original = xr.Dataset({"T": ocean(), "mask": mask, "floor": ocean()[0, 0].drop_vars(["time", "depth"])})
    sv.build(original, "a.spt", max_error={"T": 0.01})
    back = xr.open_dataset("a.spt")
    assert {name: (back[name].dtype, back[name].units) for name in back} == {
        "T": (ocean().dtype, "degC"),
        "mask": ("i2", "1"),
    }
    xr.testing.assert_equal(back["mask"], mask)
    assert 0.001 < abs(back["T"] - ocean()).max() <= 0.01

    sv.build(ocean() * 2, "b.spt")
    derived = sv.open("a.spt", with_="b.spt", derive={"half": "TEMP / 2", "odd": "exp(T)"})
    assert_array_equal(derived.channel("half")[:], ocean())
    assert [channel.max_error for channel in derived.channels] == [0, np.inf]


def test_selections_are_lazy_and_right():
    sv.build(ocean(), "a.spt")
    lazy = pickle.loads(pickle.dumps(xr.open_dataarray("a.spt")))
    track = {
        name: xr.DataArray(indices, dims="point")
        for name, indices in {"lat": [5, 0, 2], "lon": [39, 3, 3]}.items()
    }
    for selection in [{"time": [2, 0], "lon": slice(None, None, -3)}, {"depth": 1, "lat": []}, track]:
        xr.testing.assert_equal(lazy.isel(selection), ocean().isel(selection))
    assert not lazy.variable._in_memory


def test_options_reach_the_volume(store, field):
    coarse = xr.open_dataarray(store, level=1, tolerance=0.1)
    assert_array_equal(coarse.x, [*np.arange(35), 34.5])
    assert 0 < np.abs(xr.open_dataarray(store, tolerance=0.1) - field).max() <= 0.1
    np.save("a.npy", field)
    assert_array_equal(xr.open_dataarray("a.npy", engine="spt", spacing=(2, 2, 2)).x[:2], [0, 2])
    sv.build(ocean(), "a.spt")
    assert_array_equal(sv.open("a.spt").to_xarray(decode_times=False).time.diff("time"), [5400, 5400])


def test_a_stale_valid_range_masks_nothing():
    sv.build((ocean() + 273).assign_attrs(valid_range=[-2, 40]), "a.spt")
    xr.testing.assert_equal(xr.open_dataarray("a.spt"), ocean() + 273)


def test_later_dates_are_appended_in_the_stores_units():
    sv.build(ocean()[:2], "a.spt")
    assert sv.build(ocean()[2:], "a.spt", append=True).added == 1
    xr.testing.assert_equal(xr.open_dataarray("a.spt"), ocean())


def test_one_step_or_one_level_keeps_its_scalar_coordinate():
    sv.build(ocean().isel(time=1, depth=3), "a.spt")
    xr.testing.assert_equal(xr.open_dataarray("a.spt"), ocean().isel(time=[1], depth=[3]))
