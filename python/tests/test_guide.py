"""The code of the guide, the README and the notebook runs."""

from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
import spt_volume as sv
import xarray as xr
from astropy.io import fits
from bioio import BioImage
from guide import GUIDE, ROOT, run_blocks
from numpy.testing import assert_array_equal

REAL_DATA = ROOT.parent / "shared/data/wild"


def link(name, real):
    if not (REAL_DATA / real).exists():
        pytest.skip(f"it needs {REAL_DATA / real}")
    Path(name).symlink_to(REAL_DATA / real)


def test_the_guide_meshes_its_blob():
    names = run_blocks(GUIDE)
    radius = np.sqrt(200 * np.log(2)) / 2
    np.testing.assert_allclose(np.linalg.norm(names["vertices"] - [24, 24, 25], axis=1), radius, rtol=0.01)


def test_the_readme():
    assert run_blocks(ROOT / "python/README.md")["corner"].shape == (64, 32, 32)


def test_fits_comes_through_astropy(field):
    fits.writeto("cube.fits", field[0])
    run_blocks(GUIDE, "astropy")
    assert_array_equal(sv.open("cube.spt")[0], field[0], strict=True)


def test_grib_comes_through_cfgrib():
    link("era5.grib", "era5-levels.grib")
    original = run_blocks(GUIDE, "cfgrib")["era5"]["t"].isel(number=0).reset_coords(drop=True)
    xr.testing.assert_equal(xr.open_dataarray("era5.spt"), original)
    assert sv.open("era5.spt").axes[1].points_down


def test_czi_comes_through_bioio():
    link("embryo.czi", "multiple_images.czi")
    run_blocks(GUIDE, "bioio")
    image = BioImage("embryo.czi")
    volume = sv.open("embryo.spt")
    assert_array_equal(volume[:].squeeze(), image.get_image_data("TZYXC").squeeze())
    assert [channel.name for channel in volume.channels] == image.channel_names
    assert np.diff(volume.axes[3].positions) == pytest.approx(image.physical_pixel_sizes.X)


def test_the_notebook_shows_tables_and_pictures():
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", 4)
    nbclient.execute(notebook)
    shown = [
        kind for cell in notebook.cells for out in cell.get("outputs", []) for kind in out.get("data", {})
    ]
    assert (shown.count("text/html"), shown.count("image/png")) == (2, 2)
