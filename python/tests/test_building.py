import os
import sys
import threading
import time

import dask.array
import h5py
import netCDF4
import numpy as np
import pytest
import spt_volume as sv
import xarray as xr
import zarr
from conftest import run_python, spt, waves
from numpy.testing import assert_array_equal


class Watched:
    """An array with nothing but a shape, a type and slices."""

    def __init__(self, array, before_slice=lambda key: None):
        self.shape = array.shape
        self.dtype = array.dtype
        self._array = array
        self._before_slice = before_slice

    def __getitem__(self, key):
        self._before_slice(key)
        return self._array[key]


def in_hdf5(array):
    return h5py.File("a.h5", "w").create_dataset("a", data=array, chunks=(2, 16, 16, 16))


def in_a_file(array):
    np.save("a.npy", array)
    return "a.npy"


def in_files(array):
    for index, step in enumerate(array):
        np.save(f"step_{index}.npy", step)
    return [f"step_{index}.npy" for index in range(len(array))]


SOURCES = {
    "numpy": lambda array: array,
    "fortran": np.asfortranarray,
    "dask": lambda array: dask.array.from_array(array, ((3, 1), (7, 33), 20, 70)),
    "zarr": lambda array: zarr.create_array("a.zarr", data=array, chunks=(1, 16, 16, 16)),
    "h5py": in_hdf5,
    "transposed xarray": lambda array: xr.DataArray(array, dims=("t", "z", "y", "x")).transpose(
        "x", "t", "z", "y"
    ),
    "duck": Watched,
    "file": in_a_file,
    "files": in_files,
    "volume": lambda array: sv.open(in_a_file(array)),
}


@pytest.mark.parametrize("kind", SOURCES)
@pytest.mark.parametrize("memory", [None, "48M"])
def test_whatever_can_be_sliced_is_built_exactly(kind, memory, field):
    report = sv.build(SOURCES[kind](field), "out.spt", memory=memory)
    assert (report.added, report.store_bytes) == (4, os.path.getsize("out.spt"))
    assert_array_equal(sv.open("out.spt")[:], field, strict=True)


@pytest.mark.parametrize("name", ["out.spt", "out.tvp"])
def test_a_bound_is_kept(name, field):
    sv.build(field, name, max_error=0.01)
    assert 0 < np.abs(sv.open(name)[:] - field).max() <= 0.01


def test_colour_becomes_a_wavelet_tree(field):
    colour = (np.stack([field[0], field[1], field[2]], -1) * 60 + 100).astype(np.uint8)
    assert sv.build(colour, "out.wvt").psnr == np.inf
    assert_array_equal(sv.open("out.wvt")[0], colour, strict=True)


def test_keywords_are_the_commands_flags(field):
    heights = np.geomspace(1, 100, 40)
    sv.build(
        field.transpose(1, 0, 2, 3),
        "out.spt",
        axes="ztyx",
        coords={"z": heights, "t": [-1, 0, 0.1, 7]},
        time=slice(1, None),
        region=np.s_[:, 2:10, -5:],
        value_units="--force K",
    )
    volume = sv.open("out.spt")
    assert_array_equal(volume[:], field[1:, :, 2:10, -5:])
    assert_array_equal(volume.axes[0].positions, [0, 0.1, 7])
    assert_array_equal(volume.axes[1].positions, heights)
    assert volume.channels[0].units == "--force K"


def test_masks_become_missing_voxels():
    values = np.ma.masked_less(np.arange(120, dtype=np.int16).reshape(1, 4, 5, 6), 7)
    with netCDF4.Dataset("a.nc", "w") as file:
        dimensions = [file.createDimension(*pair) for pair in zip("tzyx", values.shape, strict=True)]
        packed = file.createVariable("a", "i2", dimensions, fill_value=-1)
        packed.scale_factor = 0.5
        packed[:] = values
        sv.build(packed, "packed.spt")
    sv.build(values, "masked.spt")
    for name in ("packed.spt", "masked.spt"):
        assert_array_equal(sv.open(name)[:], values.astype(float).filled(np.nan))


def test_an_array_far_larger_than_the_budget_is_built_within_it():
    code = """
import resource, numpy as np, spt_volume as sv
class Ramp:
    shape, dtype = (1, 160, 1024, 1024), np.dtype(np.float32)
    def __getitem__(self, key):
        t, z, y, x = np.ix_(*(np.arange(n, dtype=np.float32)[k] for n, k in zip(self.shape, key)))
        return t + z + y + x
sv.build(np.zeros((2, 2, 2), np.float32), "warm.spt")
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
sv.build(Ramp(), "ramp.spt", memory="96M")
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
"""
    assert int(run_python(code)) < 96 << 10
    assert sv.open("ramp.spt")[0, 159, 1000, 1001] == 2160


def test_each_chunk_of_a_dask_array_is_computed_once(field):
    computed = []

    def note(block, block_id=None):
        computed.append(block_id)
        return block

    lazy = dask.array.from_array(field, (2, 16, 20, 70)).map_blocks(note, meta=field[:0, :0, :0, :0])
    sv.build(lazy, "out.spt")
    assert sorted(computed) == sorted(np.ndindex(lazy.numblocks))


def test_slices_are_taken_on_the_callers_thread_and_may_read_a_volume(store, field):
    threads = set()
    sv.build(Watched(sv.open(store), lambda key: threads.add(threading.current_thread())), "out.spt")
    assert threads == {threading.current_thread()}
    assert_array_equal(sv.open("out.spt")[:], field)


@pytest.mark.parametrize("exception", [ZeroDivisionError("mine"), KeyboardInterrupt()])
@pytest.mark.parametrize("name", ["out.spt", "out.tvp"])
def test_an_exception_in_a_users_array_comes_back_as_itself_and_loses_nothing(exception, name, field):
    def fail(key):
        if key[0].stop > 2:
            raise exception

    sv.build(-field, name)
    with pytest.raises(type(exception)) as caught:
        sv.build(Watched(field, fail), name, force=True)
    assert caught.value is exception
    assert caught.traceback[-1].name == "fail"
    assert_array_equal(sv.open(name)[:], -field)
    assert os.listdir() == [name]
    sv.build(field, name, force=True)
    assert_array_equal(sv.open(name)[:], field)


def test_refusals(field):
    sv.build(field, "out.spt")
    with pytest.raises(FileExistsError, match="out.spt"):
        sv.build(field + 1, "out.spt")
    with pytest.raises(FileExistsError, match="would change the input"):
        sv.build(sv.open("out.spt"), "out.spt", force=True)
    with pytest.raises(ValueError, match="complex64"):
        sv.build(field.astype(np.complex64), "new.spt")
    with pytest.raises(ValueError, match="outside the limits"):
        sv.build(field[:, :0], "new.spt")
    with pytest.raises(TypeError, match="no shape, dtype and slices"):
        sv.build(3.5, "new.spt")
    with pytest.raises(ValueError, match="gave a slice of shape"):
        short = Watched(field[..., :5])
        short.shape = field.shape
        sv.build(short, "new.spt")
    with pytest.raises(MemoryError, match=r"needs \d+ MiB"):
        sv.build(field, "new.spt", memory="1M")
    assert os.listdir() == ["out.spt"]


def test_progress_is_reported_up_to_the_end(field):
    seen = []
    sv.build(field, "out.spt", progress=lambda done, total: seen.append((done, total)))
    assert seen[-1] == (field.nbytes, field.nbytes)


@pytest.mark.parametrize("name", ["live.spt", "live.tvp"])
def test_a_simulation_appends_and_readers_see_each_step(name, field):
    with sv.Appender(name, spacing=(1, 1, 2), time_units="s") as store:
        for index, step in enumerate(field[:3]):
            store.push(step, time=index / 2)
            assert len(sv.open(name)) == index + 1
        with pytest.raises(ValueError):
            store.push(field[0, :5], time=9)
        with pytest.raises(OSError, match="another"):
            sv.Appender(name).push(field[3])
    with pytest.raises(ValueError, match="closed"):
        store.push(field[3])
    with sv.Appender(name) as store:
        store.push(field[3], time=4)
    volume = sv.open(name)
    assert_array_equal(volume[:], field)
    assert_array_equal(volume.axes[0].positions, [0, 0.5, 1, 4])
    assert (volume.axes[0].units, volume.axes[1].positions[1]) == ("s", 2)


def test_a_simulation_publishes_a_stream():
    steps = waves((3, 8, 9, 10))
    with sv.Publisher(steps.shape[1:], max_error=0.01) as stream:
        assert stream.url.split("://")[1].startswith("127.0.0.1:")
        for step in steps:
            stream.push(step)
        assert np.abs(sv.open(stream.url)[:] - steps).max() <= 0.01
        with pytest.raises(ValueError):
            stream.push(steps[0].astype(np.float64))


def test_the_command_is_included_and_needs_no_numpy(store):
    assert "4 step(s) of 70 x 37 x 40" in spt("info", store).stdout
    assert [spt("info", "absent.spt").returncode, spt("info", "--nonsense").returncode] == [1, 2]
    assert run_python("import sys, spt_volume.__main__; print('numpy' in sys.modules)") == "False\n"


def test_long_work_shows_a_bar_on_a_terminal_and_wipes_it(field, monkeypatch, capsys):
    monkeypatch.setattr("spt_volume._progress._QUIET_SECONDS", 0)
    slow = Watched(field, lambda key: time.sleep(0.05))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    sv.build(slow, "out.spt", memory="48M")
    shown = capsys.readouterr().err
    assert "building [" in shown and shown.endswith(" \r")
