"""Time VTK or OSPRay on a (z, y, x) or (t, z, y, x) .npy file of uint8, uint16 or float32.

Every peer gets the same scene: unit voxels, a perspective orbit, trilinear samples one voxel
apart, a black background, and pixels read back for every frame. Only OSPRay has `shadows`, with one
shadow ray and one for occlusion, and only VTK has `mip` and `colour`.
In `colour` the file holds (z, y, x, 3) bytes, and opacity follows the brightest channel.
For OSPRay, set OSPRAY_LIB to libospray.so and run with that environment's Python.
It prints the milliseconds of each frame as one JSON line.
`compare_render.py` runs it beside `spt`.
"""

import argparse
import ctypes
import importlib
import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

FOV_DEGREES = 30.0
ELEVATION_DEGREES = 20.0
FIRST_AZIMUTH_DEGREES = 30.0
TABLE_ENTRIES = 256
KINDS = ("sparse", "dense")
MODES = ("plain", "shaded", "shadows", "mip", "colour")
# The opacity of one voxel of a colour volume whose alpha is full.
COLOUR_OPACITIES = {"sparse": 0.4, "dense": 0.02}

Vector = NDArray[np.float64]
Picture = NDArray[np.uint8]


@dataclass
class Scene:
    """One step's voxels, with colour and extinction per voxel at even values over `window`."""

    voxels: NDArray[Any]
    window: tuple[float, float]
    rgb: NDArray[np.float32]
    extinction: NDArray[np.float32]
    mode: str
    size: tuple[int, int]

    @classmethod
    def of(cls, voxels: NDArray[Any], kind: str, mode: str, size: tuple[int, int]) -> "Scene":
        """In `sparse` the lowest quarter is empty; in `dense` nothing is, and rays rarely end."""
        x = np.linspace(0, 1, TABLE_ENTRIES)
        components = ([0.1, 0.2, 1, 1], [0.2, 0.8, 0.8, 0.2], [0.9, 0.9, 0.2, 0.1])
        rgb = np.stack([np.interp(x, [0, 0.3, 0.6, 1], c) for c in components], axis=1)
        if mode == "colour":
            extinction = -np.log(1 - COLOUR_OPACITIES[kind] * x)
        elif kind == "sparse":
            extinction = np.interp(x, [0, 0.25, 0.5, 1], [0, 0, 0.2, 0.5])
        else:
            extinction = 0.001 + 0.02 * x
        window = (0.0, 255.0) if mode == "colour" else (float(voxels.min()), float(voxels.max()))
        return cls(voxels, window, rgb.astype(np.float32), extinction.astype(np.float32), mode, size)

    def points(self) -> list[tuple[float, list[float], float]]:
        """Return the value, colour and opacity of one voxel for each entry of the table."""
        values = np.linspace(*self.window, TABLE_ENTRIES).tolist()
        opacities = (1 - np.exp(-self.extinction.astype(float))).tolist()
        return list(zip(values, self.rgb.tolist(), opacities, strict=True))

    def camera(self, turn: float) -> tuple[Vector, Vector]:
        """Return the eye and target after a part of a turn. The bounding sphere fills the view."""
        extent = np.array(self.voxels.shape[2::-1], float) - 1
        azimuth, elevation = np.radians([FIRST_AZIMUTH_DEGREES + 360 * turn, ELEVATION_DEGREES])
        level = np.cos(elevation)
        back = np.array([np.cos(azimuth) * level, np.sin(azimuth) * level, np.sin(elevation)])
        distance = np.linalg.norm(extent) / 2 / np.sin(np.radians(FOV_DEGREES / 2))
        return extent / 2 + back * distance, extent / 2

    def to_json(self) -> str:
        """Return the first view as a scene file for `spt render`."""
        eye, target = (point.tolist() for point in self.camera(0))
        transfer = [{"value": v, "rgb": rgb, "opacity": a} for v, rgb, a in self.points()]
        scene = {
            "camera": {
                "eye": eye,
                "target": target,
                "up": [0, 0, 1],
                "fov_degrees": FOV_DEGREES,
            },
            "mode": "mip" if self.mode == "mip" else "composite",
            "shading": self.mode == "shaded",
            "shadows": self.mode == "shadows",
            "step": 1.0,
            "opacity_length": 1.0,
            "background": [0, 0, 0],
        }
        if self.mode == "colour":
            return json.dumps(scene | {"colour": {"fade": [0, 0], "opacity": self.points()[-1][2]}})
        return json.dumps(scene | {"channels": [{"transfer": transfer}]})


class Peer(Protocol):
    """A renderer that shares a scene's voxels."""

    def update(self) -> None:
        """Take note that the voxels have changed."""

    def render(self, eye: Vector, target: Vector) -> Picture:
        """Return RGB rows from the top."""


class Ospray:
    """OSPRay's scivis renderer, through its C interface."""

    BOOL, INT, FLOAT, VEC3F, BOX1F, OBJECT = 250, 4000, 6000, 6002, 10000, 0x8000000
    INSTANCE, LIGHT, VOLUMETRIC_MODEL = 0x800006C, 0x800006D, 0x8000073
    RGBA8, COLOUR, TASK_FINISHED = 1, 1, 100000

    def __init__(self, scene: Scene) -> None:
        self.library = ctypes.CDLL(os.environ["OSPRAY_LIB"], ctypes.RTLD_GLOBAL)
        if self.library.ospInit(None, None) != 0:
            raise RuntimeError("OSPRay did not start")
        self.size = scene.size
        self.shared: list[NDArray[Any]] = []
        transfer = self.new("TransferFunction", b"piecewiseLinear")
        colours = self.data(scene.rgb, self.VEC3F, (TABLE_ENTRIES,))
        extinction = self.data(scene.extinction, self.FLOAT, (TABLE_ENTRIES,))
        self.set(transfer, color=colours, opacity=extinction, value=scene.window)
        kind = {"uint8": 2500, "uint16": 3500, "float32": self.FLOAT}[scene.voxels.dtype.name]
        voxels = self.data(scene.voxels, kind, scene.voxels.shape[::-1])
        volume = self.set(self.new("Volume", b"structuredRegular"), data=voxels)
        model = self.set(self.new("VolumetricModel", volume), transferFunction=transfer)
        # Only samples that are shaded get shadows.
        is_lit = scene.mode in ("shaded", "shadows")
        self.set(model, gradientShadingScale=float(is_lit))
        group = self.set(self.new("Group"), volume=self.listed(model, self.VOLUMETRIC_MODEL))
        instance = self.set(self.new("Instance", group))
        self.world = self.set(self.new("World"), instance=self.listed(instance, self.INSTANCE))
        self.chain = (voxels, volume, model, group, instance, self.world)
        self.camera = self.new("Camera", b"perspective")
        self.renderer = self.new("Renderer", b"scivis")
        has_shadows = scene.mode == "shadows"
        self.set(self.renderer, pixelSamples=1, aoSamples=int(has_shadows), shadows=has_shadows)
        if is_lit:
            key = self.set(self.new("Light", b"distant"), direction=(-0.9, 0.1, -0.6), intensity=2.0)
            ambient = self.set(self.new("Light", b"ambient"), intensity=0.5, visible=False)
            lights = np.array([key.value, ambient.value], np.uint64)
            self.set(self.world, light=self.data(lights, self.LIGHT, (2,)))
        self.frame = self.new("FrameBuffer", *self.size, self.RGBA8, self.COLOUR)

    def call(self, name: str, *arguments: object) -> ctypes.c_void_p:
        function = getattr(self.library, name)
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def new(self, kind: str, *arguments: object) -> ctypes.c_void_p:
        return self.call("ospNew" + kind, *arguments)

    def data(self, array: NDArray[Any], kind: int, shape: tuple[int, ...]) -> ctypes.c_void_p:
        self.shared.append(array)  # OSPRay does not copy it
        counts = [v for n in (*shape, 1, 1)[:3] for v in (ctypes.c_uint64(n), ctypes.c_int64(0))]
        return self.new("SharedData", ctypes.c_void_p(array.ctypes.data), kind, *counts, None, None)

    def listed(self, handle: ctypes.c_void_p, kind: int) -> ctypes.c_void_p:
        return self.data(np.array([handle.value], np.uint64), kind, (1,))

    def set(self, handle: ctypes.c_void_p, **parameters: Any) -> ctypes.c_void_p:
        for name, given in parameters.items():
            value: Any
            if isinstance(given, ctypes.c_void_p):
                kind, value = self.OBJECT, given
            elif isinstance(given, bool):
                kind, value = self.BOOL, ctypes.c_int(given)
            elif isinstance(given, int):
                kind, value = self.INT, ctypes.c_int(given)
            else:
                numbers = np.atleast_1d(given)
                kind = {1: self.FLOAT, 2: self.BOX1F, 3: self.VEC3F}[len(numbers)]
                value = (ctypes.c_float * len(numbers))(*numbers)
            self.library.ospSetParam(handle, name.encode(), kind, ctypes.byref(value))
        self.library.ospCommit(handle)
        return handle

    def update(self) -> None:
        for handle in self.chain:
            self.library.ospCommit(handle)

    def render(self, eye: Vector, target: Vector) -> Picture:
        ahead = (target - eye) / np.linalg.norm(target - eye)
        self.set(self.camera, position=eye, direction=ahead, up=(0, 0, 1))
        self.set(self.camera, fovy=FOV_DEGREES, aspect=self.size[0] / self.size[1])
        # A rate of 1 is one voxel along the ray's major axis, not one voxel of length.
        self.set(
            self.renderer,
            volumeSamplingRate=1 / abs(ahead).max(),
            minContribution=1 / 255,
        )
        future = self.call("ospRenderFrame", self.frame, self.renderer, self.camera, self.world)
        self.library.ospWait(future, self.TASK_FINISHED)
        self.library.ospRelease(future)
        mapped = self.call("ospMapFrameBuffer", self.frame, self.COLOUR)
        pixels = np.frombuffer(ctypes.string_at(mapped, self.size[0] * self.size[1] * 4), np.uint8)
        self.library.ospUnmapFrameBuffer(mapped, self.frame)
        return pixels.reshape(self.size[1], self.size[0], 4)[::-1, :, :3]


class Vtk:
    """VTK's fixed-point CPU mapper, or its GPU mapper."""

    def __init__(self, scene: Scene, gpu: bool) -> None:
        # OSPRay's environment has no VTK.
        vtk = importlib.import_module("vtk")
        self.arrays = importlib.import_module("vtk.util.numpy_support")
        self.size, self.pixels = scene.size, vtk.vtkUnsignedCharArray()
        self.array = self.arrays.numpy_to_vtk(scene.voxels.reshape(-1, *scene.voxels.shape[3:]), deep=False)
        self.image = vtk.vtkImageData()
        self.image.SetDimensions(scene.voxels.shape[2::-1])
        self.image.GetPointData().SetScalars(self.array)
        colours, opacities = vtk.vtkColorTransferFunction(), vtk.vtkPiecewiseFunction()
        for value, rgb, opacity in scene.points():
            colours.AddRGBPoint(value, *rgb)
            opacities.AddPoint(value, 1 if scene.mode == "mip" else opacity)
        mapper = vtk.vtkGPUVolumeRayCastMapper() if gpu else vtk.vtkFixedPointVolumeRayCastMapper()
        mapper.SetInputData(self.image)
        mapper.AutoAdjustSampleDistancesOff()
        mapper.SetSampleDistance(1.0)
        mapper.SetImageSampleDistance(1.0)
        if scene.mode == "mip":
            mapper.SetBlendModeToMaximumIntensity()
        volume = vtk.vtkVolume()
        volume.GetProperty().SetShade(scene.mode == "shaded")
        volume.GetProperty().SetIndependentComponents(scene.mode != "colour")
        volume.SetMapper(mapper)
        volume.GetProperty().SetColor(colours)
        volume.GetProperty().SetScalarOpacity(opacities)
        volume.GetProperty().SetInterpolationTypeToLinear()
        self.renderer, self.window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self.renderer.AddVolume(volume)
        self.window.SetOffScreenRendering(1)
        self.window.SetMultiSamples(0)
        self.window.SetSize(*self.size)
        self.window.AddRenderer(self.renderer)

    def update(self) -> None:
        self.array.Modified()
        self.image.Modified()

    def render(self, eye: Vector, target: Vector) -> Picture:
        camera = self.renderer.GetActiveCamera()
        camera.SetPosition(eye)
        camera.SetFocalPoint(target)
        camera.SetViewUp(0, 0, 1)
        camera.SetViewAngle(FOV_DEGREES)
        self.renderer.ResetCameraClippingRange()
        self.window.Render()
        self.window.GetPixelData(0, 0, self.size[0] - 1, self.size[1] - 1, 0, self.pixels, 0)
        pixels: Picture = self.arrays.vtk_to_numpy(self.pixels)
        return pixels.reshape(self.size[1], self.size[0], 3)[::-1]


PEERS: dict[str, Callable[[Scene], Peer]] = {
    "ospray": Ospray,
    "vtk-cpu": partial(Vtk, gpu=False),
    "vtk-gl": partial(Vtk, gpu=True),
}


def middle_step(path: Path, mode: str) -> tuple[NDArray[Any], int, int]:
    """Return a copy of the middle step, its index, and the number of steps."""
    array = np.load(path, mmap_mode="r")
    series = array[None] if array.ndim == 3 or mode == "colour" else array
    voxels = np.array(series[len(series) // 2])
    if mode == "colour":
        voxels = np.concatenate([voxels, voxels.max(-1, keepdims=True)], -1)
    return voxels, len(series) // 2, len(series)


def picture_size(text: str) -> tuple[int, int]:
    width, height = text.split("x")
    return int(width), int(height)


def forget(path: Path) -> None:
    """Drop a file from the page cache, so that the next read of it is cold."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("npy", type=Path)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("kind", choices=KINDS, help="the transfer function")
    parser.add_argument("--mode", choices=MODES, default="plain")
    parser.add_argument("--size", type=picture_size, default="1024x1024")
    parser.add_argument("--frames", type=int, default=5)
    parser.add_argument("--play", action="store_true", help="also time the steps after the middle one")
    parser.add_argument("--picture", type=Path, help="write the first view here, as .npy")
    arguments = parser.parse_args()

    voxels, middle, steps = middle_step(arguments.npy, arguments.mode)
    scene = Scene.of(voxels, arguments.kind, arguments.mode, arguments.size)
    peer = PEERS[arguments.peer](scene)
    views = [scene.camera(i / arguments.frames) for i in range(arguments.frames)]
    warm_up = peer.render(*views[0])
    if arguments.picture:
        np.save(arguments.picture, warm_up)
    row = {"still": [milliseconds(partial(peer.render, *view)) for view in views]}

    def play(step: int, view: tuple[Vector, Vector]) -> None:
        with arguments.npy.open("rb", buffering=0) as file:
            file.seek((step - steps) * voxels.nbytes, os.SEEK_END)
            file.readinto(voxels.data)
        peer.update()
        peer.render(*view)

    times = []
    for step, view in zip(range(middle + 1, steps if arguments.play else 0), views, strict=False):
        forget(arguments.npy)
        times.append(milliseconds(partial(play, step, view)))
    if times:
        row["playing"] = times
    print(json.dumps(row))


if __name__ == "__main__":
    main()
