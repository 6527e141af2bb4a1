import multiprocessing
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array
import numpy as np
import pytest
import spt_volume as sv
import xarray as xr
from conftest import run_python, spt, waves
from dask.base import tokenize
from numpy.testing import assert_array_equal

UNPICKLE = "import pickle; print(pickle.load(open('v.pickle', 'rb'))[1, 2, 3, 4])"


def test_a_volume_is_an_array(store, field):
    volume = sv.open(store)
    assert (volume.shape, volume.dtype, volume.ndim) == (field.shape, field.dtype, 4)
    assert (len(volume), volume.size, volume.nbytes) == (4, field.size, field.nbytes)
    assert_array_equal(np.asarray(volume), field, strict=True)
    assert_array_equal(list(volume), field)
    assert_array_equal(volume.axes[1].positions, np.arange(40) * 2)
    assert volume.axes[1].units == "mm"


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", ">f4"])
def test_every_type_keeps_its_bits(dtype):
    size = np.dtype(dtype).itemsize
    array = np.frombuffer(np.random.default_rng(0).bytes(5 * 6 * 7 * size), dtype).reshape(1, 5, 6, 7)
    sv.build(array, "a.spt")
    back = sv.open("a.spt")[:]
    assert back.dtype == array.dtype.newbyteorder("=")
    assert back.astype(dtype).tobytes() == array.tobytes()


def test_packed_values_are_what_export_gives():
    packed = np.arange(-5, 115, dtype=np.int16).reshape(1, 4, 5, 6)
    attributes = {"scale_factor": 0.5, "add_offset": 10.0, "_FillValue": np.int16(-5)}
    xr.DataArray(packed, dims=("time", "z", "y", "x"), attrs=attributes, name="T").to_netcdf("a.nc")
    assert spt("export", "a.nc", "-o", "a.npy").returncode == 0
    values = sv.open("a.nc")[:]
    assert_array_equal(values, np.load("a.npy"), strict=True)
    assert_array_equal(values, np.where(packed == -5, np.nan, packed * 0.5 + 10))


def test_a_tolerance_is_kept_and_used(store, field):
    volume = sv.open(store, tolerance="1%")
    error = np.abs(volume[:] - field).max()
    assert 0 < error <= volume.channels[0].max_error == pytest.approx(np.ptp(field) / 100)


def test_channels_by_name_and_index(field):
    both = xr.DataArray([field, -field], {"variable": ["T", "S"]}, ("variable", "t", "z", "y", "x"))
    sv.build(both, "a.spt")
    volume = sv.open("a.spt")
    assert volume.shape == (*field.shape, 2)
    assert_array_equal(volume.channel("S")[1], -field[1])
    assert_array_equal(volume.channel(-2).levels[1][1], volume.levels[1][1, ..., 0])
    with pytest.raises(KeyError, match="no channel 'U'; it has 'T', 'S'"):
        volume.channel("U")


def test_the_samples_of_a_level_lie_where_its_axes_say():
    z, y, x = np.indices((70, 70, 140), np.float32)
    sv.build(x + 2 * y + 3 * z, "ramp.spt", spacing=(0.5, 0.5, 0.5))
    levels = sv.open("ramp.spt").levels
    assert [level.shape[3] for level in levels] == [140, 71, 36, 19]
    for level in levels:
        z, y, x = np.meshgrid(*(axis.positions * 2 for axis in level.axes[1:]), indexing="ij")
        inner = (slice(1, -2),) * 3
        np.testing.assert_allclose(level[0][inner], (x + 2 * y + 3 * z)[inner], atol=1)


def test_a_repr_says_what_it_is_and_a_files_text_stays_text(field):
    sv.build(xr.DataArray(field, dims=("t", "z", "y", "x"), name="<i>\x1b[2J"), "a.spt", max_error=0.25)
    volume = sv.open("a.spt")
    assert "(t: 4, z: 40, y: 37, x: 70) of float32, 1.581 MiB" in repr(volume)
    assert r"<i>\x1b[2J, within 0.25" in repr(volume)
    assert "&lt;i&gt;" in volume._repr_html_() and "<i>" not in volume._repr_html_()


def test_failures_are_the_usual_exceptions(store, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.spt"):
        sv.open("absent.spt")
    with pytest.raises(TypeError, match="'tolerence'; did you mean 'tolerance'"):
        sv.open(store, tolerence=1)
    with pytest.raises(ValueError, match="`lots` is not a size"):
        sv.open(store, memory="lots")
    damaged = bytearray(store.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    (tmp_path / "damaged.spt").write_bytes(damaged)
    with pytest.raises(ValueError, match="damaged.spt"):
        for level in sv.open("damaged.spt").levels:
            level[:]


def test_a_pickle_is_a_recipe_that_works_from_any_folder(field, tmp_path):
    sv.build(field, "a.spt")
    pickled = pickle.dumps(sv.open("a.spt"))
    assert len(pickled) < 1000
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    (tmp_path / "elsewhere/v.pickle").write_bytes(pickled)
    assert np.float32(run_python(UNPICKLE)) == field[1, 2, 3, 4]
    assert pickle.loads(pickled)._opened is pickle.loads(pickled)._opened


def test_a_pickle_holds_no_credentials(server, field):
    volume = sv.open(server.url.replace("//", "//user:hunter2@") + "?signature=hunter3")
    pickled = pickle.dumps(volume)
    assert b"hunter" not in pickled and "hunter" not in repr(volume) + volume._repr_html_()
    assert pickle.loads(pickled)[1, 2, 3, 4] == field[1, 2, 3, 4]


@pytest.mark.parametrize("name", ["a.spt", "a.tvp"])
def test_a_pickle_survives_an_append_and_refuses_a_new_store(name, field):
    sv.build(field, name)
    pickled = pickle.dumps(sv.open(name))
    sv.build(field + 1, name, append=True)
    assert_array_equal(pickle.loads(pickled), field)
    token = tokenize(pickle.loads(pickled))
    with open("v.pickle", "wb") as file:
        file.write(pickled)
    sv.build(-field, name, force=True)
    assert tokenize(sv.open(name)) != token
    with pytest.raises(AssertionError, match="has changed since it was opened"):
        run_python(UNPICKLE)


def test_dask_takes_it_in_chunks_of_steps(store, field):
    lazy = dask.array.from_array(sv.open(store), chunks=sv.open(store).chunks)
    assert lazy.numblocks == (4, 1, 1, 1)
    assert_array_equal(lazy.max(axis=0), field.max(axis=0))
    assert tokenize(sv.open(store)) == tokenize(sv.open(store)) != tokenize(sv.open(store, tolerance=0.1))


def test_tiny_steps_share_a_chunk(tmp_path):
    sv.build(np.zeros((640, 2, 3, 4), np.uint8), tmp_path / "tiny.spt", axes="tzyx")
    assert sv.open(tmp_path / "tiny.spt").chunks == (10, 2, 3, 4)


def test_threads_share_a_volume(store, field):
    volume = sv.open(store)
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(lambda z: volume[:, z], range(40))), field.swapaxes(0, 1))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("kind", ["spt", "tvp", "npy", "url"])
def test_a_forked_process_reads_builds_and_renders(kind, field, server):
    path = server.url if kind == "url" else f"a.{kind}"
    if kind == "npy":
        np.save(path, field)
    elif kind != "url":
        sv.build(field, path)
    volume = sv.open(path)
    volume[0]
    volume[0, 0, 0, 0]
    sv.render(volume, size=(16, 16), backend="cpu")

    def work():
        assert volume[1, 2, 3, 4] == field[1, 2, 3, 4]
        assert_array_equal(volume[:], field)
        sv.build(volume, "child.spt")
        sv.render(volume, size=(16, 16), backend="cpu")

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert_array_equal(volume[:], sv.open("child.spt")[:])


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_does_not_keep_a_store_locked(field):
    context = multiprocessing.get_context("fork")
    release = context.Event()
    child = context.Process(target=release.wait, daemon=True)
    with sv.Appender("a.spt") as store:
        store.push(field[0])
        child.start()
    with sv.Appender("a.spt") as store:
        store.push(field[1])
    release.set()
    child.join(60)
    assert_array_equal(sv.open("a.spt")[:], field[:2])


def test_ctrl_c_ends_a_read_from_a_stalled_server(server, field):
    volume = sv.open(server.url)
    server.is_open.clear()
    # The timer is a Python thread, so it fires only if the read has let go of the GIL.
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        volume[2]
    server.is_open.set()
    assert_array_equal(volume[2], field[2])


def test_ctrl_c_ends_a_movie_and_leaves_no_file():
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        sv.render(waves((1, 8, 8, 8)), "endless.apng", orbit=10**6, size=(32, 32), backend="cpu")
    deadline = time.monotonic() + 30
    while os.listdir() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert os.listdir() == []
