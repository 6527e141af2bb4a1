"""`spt view --web` and the notebook's widget, in Chromium."""

import http.client
import itertools
import json
import os
import re
import socket
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import nbformat
import numpy as np
import pytest
import spt_volume as sv
import xarray as xr
from conftest import python, spt, waves
from numpy.testing import assert_array_equal
from page import Viewer, chromium, pixels, running, serving
from PIL import Image
from playwright.sync_api import expect

DEPTHS = [0, 10, 20, 30, 50, 75, 100, 150, 200, 300, 500, 1000]
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ=="}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def sea(tmp_path_factory):
    """Uneven depths, and an even number of voxels along each axis."""
    coordinates = {
        "time": ("time", np.arange(6.0), {"units": "s"}),
        "depth": ("depth", np.array(DEPTHS, float), {"units": "m", "positive": "down"}),
        "y": ("y", np.arange(30) * 50.0, {"units": "m"}),
        "x": ("x", np.arange(40) * 50.0, {"units": "m"}),
    }
    heat = 1000 + 500 * waves((6, 12, 30, 40))
    variables = {
        "heat": (list(coordinates), heat, {"units": "J"}),
        "salt": (list(coordinates), heat[..., ::-1] / 9),
    }
    path = tmp_path_factory.mktemp("sea") / "sea.nc"
    xr.Dataset(variables, coordinates).to_netcdf(path)
    return path


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 800, "height": 440}) as context:
        page = context.new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors or "/lab" in page.url


@pytest.fixture
def show(page):
    with ExitStack() as servers:

        def show(*arguments):
            page.goto(servers.enter_context(serving(*arguments)))
            viewer = Viewer(page)
            viewer.settle()
            return viewer

        yield show


def rendered(*arguments, like=None):
    size = [] if like is None else [f"--size={like.shape[1]}x{like.shape[0]}"]
    done = spt("render", *arguments, *size, "-o", "expected.png")
    assert done.returncode == 0, done.stderr
    return pixels("expected.png")


def saved_scene(viewer):
    return json.loads(Path(viewer.save()[1]).read_text())


def test_the_finished_picture_and_its_download_are_those_of_render(show, store, page):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    viewer = show(store, "--mode=mip")
    first = viewer.picture()
    assert_array_equal(first, rendered(store, "--mode=mip", "--labels", like=first))
    assert all(url.startswith(page.url) for url in fetched)

    viewer.drag(viewer.place("3D view"), viewer.place("3D view", 0.7, 0.6))
    turned = viewer.picture()
    assert (turned != first).any()
    assert viewer.save() == ["field_view_001.png", "field_view_001.json"]
    assert_array_equal(turned, pixels("field_view_001.png"))
    assert_array_equal(turned, rendered(store, "--scene=field_view_001.json"))

    viewer.press("Control+z")
    assert_array_equal(viewer.picture(), first)
    viewer.click("Redo")
    assert_array_equal(viewer.picture(), turned)
    viewer.press("r")
    assert_array_equal(viewer.picture(), first)
    drop = """(root, text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "view.json"));
        root.dispatchEvent(new DragEvent("drop", { dataTransfer }));
        root.ariaBusy = "true";
    }"""
    viewer.root.evaluate(drop, Path("field_view_001.json").read_text())
    assert_array_equal(viewer.picture(), turned)


def test_a_slices_slider_names_the_layer_that_is_shown(show, sea):
    viewer = show(sea, "--var=heat", "--mode=mip")
    viewer.press("4")
    for axis, view in ["z", "XY"], ["y", "XZ"]:
        viewer.click(view)
        index = int(viewer.value(f"Slice along {axis}"))
        shown = viewer.picture()
        assert_array_equal(
            shown, rendered(sea, "--var=heat", "--labels", f"--slice={axis}={index}", like=shown)
        )
    viewer.click("XY")
    viewer.type("Index along z", "9")
    viewer.page.mouse.move(*viewer.place("XY view"))
    viewer.page.mouse.wheel(0, -100)
    expect(viewer.text(re.compile("^500 m$"))).to_be_attached()
    expect(viewer.text(re.compile(r"^at x \d+, y \d+, z 10 \(\d+ m, \d+ m, 500 m\)$"))).to_be_attached()


def test_slices_are_linked_and_can_be_thick_or_oblique(show, store, field):
    viewer = show(store, "--mode=mip", "--nearest")
    viewer.click("All four")
    expect(viewer.root.locator(".spt-picture")).to_have_count(4)
    viewer.page.mouse.move(*viewer.place("XY view", 0.3, 0.45))
    x, y, z = map(int, re.findall(r"[xyz] (\d+)", viewer.text("at x").text_content()))
    expect(viewer.text(re.compile(f"^{field[0, z, y, x]:.5g}$"))).to_be_attached()
    viewer.click("XY view", 0.3, 0.45)
    assert [int(viewer.value(f"Slice along {axis}")) for axis in "xyz"] == [x, y, z]
    assert x < 30

    # The crosshair is under the pointer, so a zoom must leave it there.
    before = viewer.place("Crosshair in XY")
    viewer.page.mouse.move(*before)
    viewer.page.keyboard.down("Control")
    viewer.page.mouse.wheel(0, -100)
    viewer.page.keyboard.up("Control")
    viewer.settle()
    assert viewer.place("Crosshair in XY") == pytest.approx(before, abs=1.5)

    viewer.click("Layers")
    viewer.type("Thickness", "5")
    slab = saved_scene(viewer)
    assert (slab["mode"], slab["clip"]) == ("mip", {"z": [z - 2, z + 3]})
    assert slab["camera"]["height"] < 30
    viewer.type("Thickness", "1")

    centre = np.array(viewer.place("Crosshair in XY"))
    viewer.drag(viewer.place("Turn the XZ plane in XY"), centre + 40)
    viewer.click("XZ")
    normal = saved_scene(viewer)["slice"]["normal"]
    np.testing.assert_allclose(np.abs(normal), [0.707, 0.707, 0], atol=0.03)
    assert_array_equal(viewer.picture(), rendered(store, "--scene=field_view_002.json"))


def test_typed_limits_count_when_they_are_whole_and_only_a_volume_has_opacity(show, sea):
    Path("quick.json").write_text('{"step": 500, "shading": false}')
    viewer = show(sea, "--var=heat", "--window=1000:2000", "--scene=quick.json")
    viewer.type("Upper limit", "3000")
    assert viewer.value("Upper limit") == "3000"
    viewer.type("Upper limit", "5")
    assert viewer.value("Upper limit") == "3000"

    def opacities():
        return {point["opacity"] for point in saved_scene(viewer)["channels"][0]["transfer"]}

    # In a projection, the same stroke moves a limit.
    for key, is_painted in ("2", False), ("1", True):
        viewer.press(key)
        before = opacities()
        viewer.drag(viewer.place("Histogram", 0.9, 0.1), viewer.place("Histogram", 0.7, 0.1))
        assert (opacities() != before) == is_painted
        assert float(viewer.value("Upper limit")) < 2500


def test_each_layer_has_its_eye_colour_and_gamma(show, field):
    both = xr.DataArray(np.stack([field[0], -field[1]]), {"c": ["actin", "dna"]}, ["c", "z", "y", "x"])
    sv.build(both, "cell.spt")
    viewer = show("cell.spt", "--mode=mip")
    viewer.click("Show actin")
    viewer.click("dna")
    viewer.click("yellow")
    viewer.type("Gamma", "0.5")
    shown = viewer.picture()
    flags = "--mode=mip", "--labels", "--channels=1", "--tint=yellow", "--gamma=0.5"
    assert_array_equal(shown, rendered("cell.spt", *flags, like=shown))


def test_a_segment_is_named_under_the_pointer_and_can_be_hidden_or_sliced_in_3d(show, page):
    header = ["NRRD0004", "type: uint8", "dimension: 3", "sizes: 8 8 8", "encoding: raw"]
    for index, name in enumerate(["liver", "<b>spleen"]):
        header += [
            f"Segment{index}_Name:={name}",
            f"Segment{index}_LabelValue:={index + 1}",
            f"Segment{index}_ID:=s{index}",
            f"Segment{index}_Layer:=0",
        ]
    ids = np.broadcast_to(np.repeat(np.uint8([1, 2]), 4), (8, 8, 8))
    Path("organs.seg.nrrd").write_bytes("\n".join([*header, "", ""]).encode() + ids.tobytes())
    viewer = show("organs.seg.nrrd", "--mode=slice")
    page.mouse.move(*viewer.place("XY view", 0.6))
    expect(viewer.text("<b>spleen (2)")).to_be_attached()
    viewer.click("Show 2 <b>spleen")
    assert saved_scene(viewer)["channels"][0]["segments"]["hidden"] == [2]
    for name in "3D", "Drawn as", "As Slice", "On the XZ plane":
        viewer.click(name)
    assert np.abs(saved_scene(viewer)["slice"]["normal"]).tolist() == [0, 1, 0]


def test_variables_are_added_derived_and_shown_alone(show, sea):
    viewer = show(sea, "--var=heat", "--slice=z=3")

    def choose(name):
        viewer.click("Variables")
        viewer.click(name, settle=False)

    choose("Add salt")
    expect(viewer.control("Show salt")).to_be_checked()
    choose("Formula")
    viewer.settle()
    field = viewer.place("Formula")
    viewer.page.keyboard.type("twice=2*pepper\n")
    expect(viewer.text("pepper").first).to_be_attached()
    # The message makes the dialog taller, so the field moves.
    for _ in range(300):
        if viewer.place("Formula") != field:
            break
        viewer.page.wait_for_timeout(100)
    viewer.settle()
    viewer.click("Formula")
    viewer.press("Control+a")
    viewer.page.keyboard.type("twice=2*heat\n")
    expect(viewer.control("Show twice")).to_be_checked()
    shown = viewer.picture()
    flags = "--slice=z=3", "--labels"
    assert_array_equal(shown, rendered(sea, "--var=heat,salt", "--derive=twice=2*heat", *flags, like=shown))
    choose("Show salt alone")
    expect(viewer.control("Show heat")).to_have_count(0)
    expect(viewer.control("Show salt")).to_be_checked()
    assert_array_equal(viewer.picture(), rendered(sea, "--var=salt", *flags, like=shown))


def test_a_narrow_viewer_plays_measures_plots_and_clips(show, sea, page):
    page.set_viewport_size({"width": 700, "height": 500})
    viewer = show(sea, "--var=heat", "--slice=z=3")
    viewer.click("Settings")
    boxes = [viewer.control(name).bounding_box() for name in ("Play", "Step", "Time", "Speed", "Plot")]
    assert all(left["x"] + left["width"] <= right["x"] for left, right in itertools.pairwise(boxes))
    assert boxes[2]["width"] > 200
    viewer.click("Settings")

    viewer.click("Play", settle=False)
    expect(viewer.control("Step")).to_have_text(re.compile("[2-5]"))
    viewer.click("Pause")
    shown = viewer.picture()
    flags = "--var=heat", "--slice=z=3", "--labels", f"--time={viewer.value('Step')}"
    assert_array_equal(shown, rendered(sea, *flags, like=shown))

    viewer.click("Plot")
    viewer.type("Step", "0")
    viewer.click("XY view", 0.45, 0.4)
    x, y = map(int, re.findall(r"[xy] (\d+)", viewer.text(re.compile("^at x")).text_content()))
    history = xr.open_dataset(sea).heat[:, 3, y, x].values
    expect(viewer.text(f"{history.min():.5g} to {history.max():.5g} J")).to_be_attached()
    viewer.click("Values over time", 0.98)
    assert viewer.value("Step") == "5"

    viewer.click("Clip")
    ends = [viewer.place(f"{end} of the clip along x in XY") for end in ("Start", "End")]
    viewer.drag(ends[1], np.average(ends, axis=0, weights=[19, 20]))
    assert saved_scene(viewer)["clip"] == {"x": [0, 21]}
    viewer.click("Ruler")
    for end in ends:
        page.mouse.click(*end)
    length = viewer.text(re.compile(r"^19\d\d(\.\d)? m$")).text_content()
    assert float(length.split()[0]) == pytest.approx(39 * 50, abs=10)


def test_key_frames_are_previewed_and_saved_as_a_movie(show, page):
    np.save("cube.npy", waves((1, 8, 8, 8))[0])
    page.set_viewport_size({"width": 640, "height": 360})
    keys = [{"frame": frame, "camera": {"orbit_degrees": 8 * frame}} for frame in (0, 11)]
    Path("flight.json").write_text(json.dumps({"key_frames": keys, "mode": "mip", "step": 2}))
    viewer = show("cube.npy", "--scene=flight.json")
    viewer.click("Settings")
    for section in "Layers", "Volume and camera", "Key frames":
        viewer.click(section)
    viewer.click("Preview", settle=False)
    expect(viewer.control("Stop")).to_be_attached()
    viewer.settle()
    viewer.click("Save")
    movie, scene = viewer.download(lambda: viewer.click("Movie as animated PNG"))
    assert spt("render", "cube.npy", "--scene", scene, "-o", "again.apng").returncode == 0
    assert Image.open(movie).n_frames == 12
    assert Path(movie).read_bytes() == Path("again.apng").read_bytes()


def test_the_page_reconnects_to_where_it_was(show, store, page):
    page.add_init_script("""
        window.WebSocket = class extends WebSocket {
            constructor(url) { super(url); window.lastSocket = this; }
        };""")
    viewer = show(store, "--mode=slice")
    viewer.press("ArrowUp", "ArrowRight")
    before = viewer.picture()
    page.evaluate("lastSocket.close()")
    expect(page.get_by_text("The connection is lost")).to_be_visible()
    assert_array_equal(viewer.picture(), before)

    # A second page takes over, and the first waits to be asked.
    other = Viewer(page.context.new_page())
    other.page.goto(page.url)
    assert_array_equal(other.picture(), before)
    other.press("End")
    page.get_by_text("shown somewhere else").click()
    expect(viewer.control("Step")).to_have_text("3")


def test_markup_in_names_stays_text(show, field, page):
    markup = "<img src=x onerror=alert(1)><b>&amp;"
    sv.build(xr.DataArray(field[0], name=markup, attrs={"units": markup}), f"{markup}.spt")
    viewer = show(f"{markup}.spt", f"--title={markup}", "--mode=slice")
    expect(viewer.control(f"Show {markup}")).to_be_attached()
    viewer.click("Layers")
    viewer.click("Labels and scale")
    assert page.title() == f"{markup}.spt - spt"
    expect(viewer.root.get_by_role("textbox")).to_have_text(markup)
    assert page.locator("img, b").count() == 0


def get(url, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=20)
    connection.request("GET", path, headers=headers)
    return connection.getresponse()


def test_the_server_needs_its_token_and_origin_and_has_no_files(store, page):
    Path("notes.txt").write_text("private")
    with serving(store, "--mode=slice") as url:
        _, host, path, *_ = urlsplit(url)
        assert re.fullmatch(r"127\.0\.0\.1:\d+", host)
        for wrong in "/", "/viewer.js", f"/{'0' * 32}/", path[:-2] + "/":
            assert get(url, wrong).status == get(url, wrong + "socket", **UPGRADE).status == 403
        assert page.goto(f"http://{host}/wrong/").status == 403
        for origin in "http://127.0.0.1:1", "null", f"http://{host}0":
            assert get(url, path + "socket", **UPGRADE, Origin=origin).status == 403
        accepted = get(url, path + "socket", **UPGRADE, Origin=f"http://{host}")
        assert accepted.headers["Sec-WebSocket-Accept"] == "s3pPLMBiTxaQ9kYGzzhZRbK+xOo="
        for name in "notes.txt", "../notes.txt", "%2e%2e/notes.txt", store, Path("notes.txt").absolute():
            assert get(url, f"{path}{name}").status == 404

        page.goto(url.removesuffix("/"))
        viewer = Viewer(page)
        viewer.settle()
        assert viewer.control("Open").count() == 0


def test_a_page_that_falls_behind_is_sent_no_more(show, store, page):
    page.add_init_script("""
        window.received = 0;
        window.WebSocket = class extends WebSocket {
            constructor(url) { super(url); this.addEventListener("message", () => window.received++); }
            send(text) { if (!window.isStalled) super.send(text); }
        };""")
    viewer = show(store, "--mode=slice")
    viewer.click("Play", settle=False)
    expect(viewer.control("Pause")).to_be_attached()
    before = page.evaluate("window.isStalled = true, received")
    # Playing would send 40 steps meanwhile.
    page.wait_for_timeout(4000)
    assert before < page.evaluate("received") <= before + 24


def test_a_scene_that_does_not_fit_ends_the_server(store):
    Path("two.json").write_text('{"channels": [{}, {}]}')
    done = spt("view", store, "--web", "--scene=two.json")
    assert done.returncode == 1
    assert "2 channels" in done.stderr


def test_with_no_notebook_or_display_there_is_an_error(store, monkeypatch):
    for name in "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    done = python("-c", f"import spt_volume; spt_volume.view({str(store)!r})")
    assert "RuntimeError: cannot open a window" in done.stderr
    with pytest.raises(FileNotFoundError):
        sv.view("nothing.spt")


@pytest.fixture
def jupyter(tmp_path):
    """The URL of a JupyterLab in the current folder, which asks nothing of any other host."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = [
        *(
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            f"--port={port}",
            "--IdentityProvider.token=secret",
        ),
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--LabApp.expose_app_in_browser=True",
    ]
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    with running(
        "jupyterlab", *settings, env=os.environ | dict.fromkeys(folders, str(tmp_path / ".jupyter"))
    ):
        for _ in range(600):
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"


def test_in_jupyterlab_as_a_widget_and_behind_its_proxy(jupyter, page, store, field):
    np.save("field.npy", field)
    code = "import numpy, spt_volume\nspt_volume.view(numpy.load('field.npy'), mode='mip', height=360)"
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=kernel), "look.ipynb"
    )
    page.set_viewport_size({"width": 1200, "height": 800})
    page.goto(f"{jupyter}/lab/tree/look.ipynb?token=secret")
    expect(page.get_by_text("| Idle")).to_be_visible(timeout=90_000)
    page.locator(".jp-Cell .cm-content").click()
    page.keyboard.press("Control+Enter")
    viewer = Viewer(page)
    viewer.settle()
    viewer.click("3D view")
    # In the notebook, this key would make the cell a heading.
    viewer.press("2", "ArrowRight")
    shown = viewer.picture()
    assert_array_equal(shown, rendered("field.npy", "--mode=mip", "--labels", "--time=1", like=shown))
    assert_array_equal(pixels(viewer.save()[0]), shown)

    with serving(store, "--mode=slice") as url:
        for prefix in "proxy", "proxy/absolute":
            viewer = Viewer(page.context.new_page())
            viewer.page.goto(f"{jupyter}/{prefix}/{urlsplit(url).port}{urlsplit(url).path}")
            assert viewer.picture().any()
