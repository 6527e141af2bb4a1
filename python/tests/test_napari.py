import os

import numpy as np
import pytest
import spt_volume as sv
import xarray as xr
from spt_volume import _napari

pytestmark = pytest.mark.skipif(
    "DISPLAY" not in os.environ, reason="napari needs a display, such as xvfb-run's"
)

SHAPE = (70, 100, 140)
CENTRE = (41, 30, 97)


def blob(centre, radius):
    distances = sum((index - place) ** 2 for index, place in zip(np.indices(SHAPE), centre, strict=True))
    return np.exp(-distances / radius**2).astype(np.float32)


def centroid(weights):
    return np.array([(index * weights).sum() / weights.sum() for index in np.indices(weights.shape)])


@pytest.fixture
def viewer(monkeypatch, tmp_path):
    monkeypatch.setenv("NAPARI_CONFIG", str(tmp_path / "napari.yaml"))
    import napari

    # So that a small store has several levels.
    monkeypatch.setattr(_napari, "_VOXELS_IN_3D", 30**3)
    viewer = napari.Viewer()
    yield viewer
    viewer.close()


def test_napari_shows_each_channel_in_place_at_every_level(viewer):
    channels = np.array([[blob(CENTRE, 10) * 500, blob((41, 70, 35), 14)]] * 2)
    coordinates = {
        "c": ["nuclei", "actin"],
        **{a: 3 + np.arange(n) / 2 for a, n in zip("zyx", SHAPE, strict=True)},
    }
    sv.build(xr.DataArray(channels, coordinates, ("t", "c", "z", "y", "x")), "cells.spt")
    nuclei, actin = viewer.open("cells.spt", plugin="spt-volume")

    assert (nuclei.name, actin.name, nuclei.blending) == ("nuclei", "actin", "additive")
    assert (list(nuclei.scale), list(nuclei.translate)) == ([1, 0.5, 0.5, 0.5], [0, 3, 3, 3])
    assert 100 < nuclei.contrast_limits[1] <= 501 and 0.2 < actin.contrast_limits[1] <= 1.01
    assert len(nuclei.data) == 3
    # Squares keep the quantised background from pulling. Uncentred levels would be off by 0.5 and 1.5 voxels.
    for level, factors in zip(nuclei.data, nuclei.downsample_factors, strict=True):
        np.testing.assert_allclose((centroid(level[1] ** 2) + 0.5) * factors[1:] - 0.5, CENTRE, atol=0.05)

    viewer.dims.set_point(1, 3 + CENTRE[0] / 2)
    for dimensions in (2, 3):
        viewer.dims.ndisplay = dimensions
        viewer.reset_view()
        viewer.screenshot(f"napari_{dimensions}d.png", canvas_only=False, flash=False)
        pixels = viewer.screenshot(flash=False)[..., :3] / 255
        places = []
        for layer in (nuclei, actin):
            is_lit = np.abs(pixels - layer.colormap.colors[-1, :3]).max(axis=-1) < 0.25
            assert is_lit.sum() > 50
            places.append(centroid(is_lit))
        down, right = places[1] - places[0]
        assert down > 0 and right / down == pytest.approx((35 - 97) / (70 - 30), rel=0.05)


def test_colour_is_one_layer(viewer):
    colour = np.zeros((*SHAPE, 3), np.uint8) + np.array([200, 100, 50], np.uint8)
    sv.build(colour, "rock.wvt")
    (layer,) = viewer.open("rock.wvt", plugin="spt-volume")
    pixels = viewer.screenshot(flash=False)
    assert layer.rgb and len(layer.data) > 1
    np.testing.assert_allclose(pixels[len(pixels) // 2, pixels.shape[1] // 2, :3], [200, 100, 50], atol=1)


@pytest.mark.parametrize("dtype", [np.uint64, np.float32])
def test_segments_are_labels_with_their_names_and_colours(viewer, dtype):
    ids = np.where(blob(CENTRE, 20) > 0.5, np.where(np.indices(SHAPE)[2] > CENTRE[2], 10, 200), 0)
    header = [
        "NRRD0004",
        f"type: {'uint64' if dtype == np.uint64 else 'float'}",
        "dimension: 3",
        "sizes: 140 100 70",
        "endian: little",
        "encoding: raw",
        *(f"Segment0_{pair}" for pair in ["ID:=a", "Name:=liver", "LabelValue:=10", "Color:=1 0 0"]),
    ]
    with open("a.seg.nrrd", "wb") as file:
        file.write("\n".join([*header, "", ""]).encode() + ids.astype(dtype).tobytes())
    sv.build("a.seg.nrrd", "a.spt", max_error="10%")
    assert sv.open("a.spt").channels[0].segments == {10: sv.Segment("liver", (1, 0, 0))}

    (layer,) = viewer.open("a.spt", plugin="spt-volume")
    assert type(layer).__name__ == "Labels" and len(layer.data) == 3
    assert all(set(np.unique(level[0])) == {0, 10, 200} for level in layer.data)
    assert list(layer.get_color(10)) == [1, 0, 0, 1] and list(layer.features["name"]) == ["liver"]
    viewer.dims.set_point(1, CENTRE[0])
    red, green, _ = np.moveaxis(viewer.screenshot(flash=False)[..., :3], -1, 0)
    assert ((red > 150) & (green < 20)).sum() > 50
