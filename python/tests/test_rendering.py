import io
import json

import numpy as np
import pytest
import spt_volume as sv
from conftest import spt
from numpy.testing import assert_array_equal
from PIL import Image

SMALL = {"size": (48, 32), "backend": "cpu"}


def test_a_picture_is_the_commands(store):
    flags = (
        "--time 3 --size 48x32 --backend cpu --mode mip --window=-1:2 --cmap magma --clip :,5:30,: --view=-y"
    )
    assert (
        spt("render", store, "-o", "a.png", *flags.split(), "--labels=outline,time", "--log=no").returncode
        == 0
    )
    picture = sv.render(
        sv.open(store),
        time=3,
        mode="mip",
        window=(-1, 2),
        cmap="magma",
        clip=np.s_[:, 5:30, :],
        view="-y",
        labels=["outline", "time"],
        log=False,
        **SMALL,
    )
    assert picture.shape == (32, 48, 3) and np.asarray(picture).std() > 10
    assert_array_equal(picture, Image.open("a.png"))
    assert_array_equal(picture, Image.open(io.BytesIO(picture._repr_png_())))


def test_figures_and_movies_have_keywords(store):
    figure = sv.render(store, background="none", samples=2, dpi=300, labels="axes", opacity=0.5, **SMALL)
    lit = sv.render(store, shadows=True, light=(-30, 40), clip_corner=True, caps=False, **SMALL)
    assert np.asarray(lit).std() > 10
    assert figure.shape == (32, 48, 4) and np.asarray(figure)[0, 0, 3] == 0
    assert_array_equal(figure, Image.open(io.BytesIO(figure._repr_png_())))
    movie = sv.render(store, time=slice(0, 3, 2), length=4, blend=True, **SMALL)
    assert [frame["time"] for frame in movie.stats] == [0, 0, 2, 2]


def test_a_scene_is_a_dict_or_a_file_and_keywords_take_precedence(store, tmp_path):
    scene = {"mode": "slice", "background": [1, 0, 0], "camera": {"zoom": 0.5}}
    (tmp_path / "scene.json").write_text(json.dumps(scene))
    picture = np.asarray(sv.render(store, scene=scene | {"background": np.array([1, 0, 0])}, **SMALL))
    assert picture[0, 0].tolist() == [255, 0, 0]
    assert_array_equal(picture, sv.render(store, scene="scene.json", **SMALL))
    assert np.asarray(sv.render(store, scene=scene, background="white", **SMALL))[0, 0].tolist() == [255] * 3
    with pytest.raises(ValueError, match="unknown field `mood`"):
        sv.render(store, scene={"mood": "mip"})
    with pytest.raises(IndexError, match="outside"):
        sv.render(store, time=4)


def test_a_movie_as_an_array_and_as_files(store):
    movie = sv.render(store, time=slice(1, 4), **SMALL)
    assert movie.shape == (3, 32, 48, 3)
    assert Image.open(io.BytesIO(movie._repr_png_())).n_frames == 3
    assert sv.render(store, "movie.apng", time=slice(1, 4), **SMALL) is None
    sv.render(store, "frame_%02d.png", time=range(1, 4), **SMALL)
    assert Image.open("movie.apng").n_frames == 3
    assert_array_equal(np.asarray(movie)[2], Image.open("frame_03.png"))
    assert len(movie.stats) == 3


def test_arrays_and_single_channels_are_drawn(field):
    look = {
        "mode": "mip",
        "window": (-1, 2),
        "cmap": "grey",
        "exact": True,
        "scene": {"camera": {"height": 80}},
    }
    sv.build(np.stack([-field, field], -1), "both.spt")
    of_array = np.asarray(sv.render(field, **look, **SMALL))
    assert of_array.std() > 10
    np.testing.assert_allclose(sv.render(sv.open("both.spt").channel(1), **look, **SMALL), of_array, atol=1)


def test_a_volumes_tolerance_is_its_pictures(store):
    def error(volume, **flags):
        return sv.render(volume, **flags, **SMALL).stats[0]["error"]

    assert error(sv.open(store, tolerance=0)) == error(sv.open(store, tolerance=0.5), exact=True) == 0
    assert 0 < error(sv.open(store, tolerance=0.5)) <= 0.5
