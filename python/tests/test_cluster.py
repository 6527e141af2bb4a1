import os
import signal
from pathlib import Path

import dask.array
import numpy as np
import pytest
import spt_volume as sv
import xarray as xr
from conftest import waves
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

FIELD = waves((7, 20, 30, 40))


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def test_parts_are_built_on_the_workers_though_one_is_killed(client, tmp_path):
    def die_once(block, block_id=None):
        (tmp_path / f"process_{os.getpid()}").touch()
        if block_id[0] == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    lazy = dask.array.from_array(FIELD, (1, 20, 30, 40)).map_blocks(die_once, meta=FIELD[:0])
    labelled = xr.DataArray(lazy, {"time": np.arange(7) / 4}, ("time", "z", "y", "x"), "T")
    assert sv.build(labelled, "out.spt", client=client).added == 7
    processes = [path.name for path in Path().glob("process_*")]
    assert Path("killed").exists() and len(processes) >= 2 and f"process_{os.getpid()}" not in processes
    assert len(os.listdir("out.spt.parts")) == 2
    xr.testing.assert_equal(xr.open_dataarray("out.spt"), labelled.copy(data=FIELD))


def test_workers_read_a_store_and_build_from_what_they_hold(client):
    sv.build(FIELD, "a.spt")
    doubled = client.persist(xr.open_dataarray("a.spt", chunks={}) * 2)
    sv.build(doubled, "b.spt", client=client)
    assert_array_equal(sv.open("b.spt")[:], FIELD * 2)


def test_files_and_single_steps_are_built_in_parts(client):
    np.save("a.npy", FIELD[:1])
    sv.build("a.npy", "a.spt", max_error="1%", range=(0, 2), client=client)
    assert 0 < np.abs(sv.open("a.spt")[:] - FIELD[:1]).max() <= 0.02


def test_a_workers_exception_comes_back_and_the_old_store_stays(client):
    def fail(block):
        raise ZeroDivisionError("mine")

    sv.build(FIELD, "out.spt", client=client)
    with pytest.raises(ZeroDivisionError, match="mine"):
        sv.build(
            dask.array.from_array(FIELD).map_blocks(fail, meta=FIELD[:0]),
            "out.spt",
            force=True,
            client=client,
        )
    assert_array_equal(sv.open("out.spt")[:], FIELD)
