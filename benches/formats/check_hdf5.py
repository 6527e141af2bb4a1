"""Checks `spt` against h5py on HDF5 of every layout, type and filter: each is equal, or is refused by name.

Imaris, BigDataViewer and openPMD are checked on generated files and on those in ../shared/data/wild, and
VTKHDF and XDMF against VTK's readers.
"""

import ctypes
import itertools
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import h5py
import hdf5_writers as write
import hdf5plugin
import numpy as np
from common import ROOT, Array, Spt, parser, run_checks, samples, vtk_arrays
from h5py import h5d, h5p, h5t, h5z
from vtkmodules.vtkCommonDataModel import vtkDataSet
from vtkmodules.vtkCommonExecutionModel import vtkStreamingDemandDrivenPipeline
from vtkmodules.vtkIOHDF import vtkHDFReader
from vtkmodules.vtkIOXdmf2 import vtkXdmfReader

WILD = ROOT.parent / "shared/data/wild"
SHAPE, CHUNKS = (5, 18, 21), (2, 8, 16)
SERIES = (3, 2, *SHAPE)


def read(spt: Spt, folder: Path, path: Path, *options: str) -> Array:
    """The physical values, as (t, c, z, y, x)."""
    (folder / "out.npy").unlink(missing_ok=True)
    spt("export", path, "-o", folder / "out.npy", *options)
    values: Array = np.load(folder / "out.npy")
    return np.moveaxis(values, -1, 1) if values.ndim == 5 else values[:, None]


def same(found: Array, expected: Array) -> None:
    np.testing.assert_array_equal(found.squeeze(), expected.squeeze(), strict=False)
    assert found.squeeze().shape == expected.squeeze().shape


def placed(info: Any, first: Any, spacing: Any) -> None:
    """The first voxel and the spacing are along x, y and z."""
    np.testing.assert_allclose([info["spacing"][axis] for axis in "xyz"], spacing, rtol=1e-9)
    np.testing.assert_allclose(info["bounds"]["min"], first, rtol=1e-9, atol=1e-12)


def timed(info: Any, times: Any, units: str = "") -> None:
    np.testing.assert_allclose(info["time"]["coordinates"]["listed"], times, rtol=1e-9)
    assert info["time"]["units"] == units, info["time"]


def refused(spt: Spt, path: Path, *words: str, options: tuple[str, ...] = ()) -> None:
    done = spt.run("info", "--json", path, *options)
    assert done.returncode == 1 and all(word in done.stderr for word in words), done.stderr
    assert "--raw" not in done.stderr, done.stderr


def equals_h5py(spt: Spt, folder: Path, refusal: str = "", dtype: str | None = None) -> None:
    """Compares the data set `a` of `a.h5`."""
    if refusal:
        return refused(spt, folder / "a.h5", refusal, "not supported")
    with h5py.File(folder / "a.h5") as file:
        expected = np.empty(file["a"].shape, dtype or file["a"].dtype)
        file["a"].id.read(h5py.h5s.ALL, h5py.h5s.ALL, expected)
    assert len(np.unique(expected)) > 1
    return same(read(spt, folder, folder / "a.h5", "--var", "a"), expected)


def plain(
    dtype: str, version: str, settings: dict[str, Any], spt: Spt, folder: Path, refusal: str = ""
) -> None:
    # Some filters leave alone what they cannot shrink.
    values = (np.indices(SHAPE).sum(axis=0) % 7 + samples(SHAPE, "u1") // 128).astype(dtype)
    with h5py.File(folder / "a.h5", "w", libver=version) as file:
        file.create_dataset("a", data=values if settings else samples(SHAPE, dtype), **settings)
    equals_h5py(spt, folder, refusal)


def scale_offset(dtype: str, fill: int | None, spt: Spt, folder: Path) -> None:
    """Each slice needs another number of bits."""
    values = samples(SHAPE, dtype)
    for z in range(len(values)):
        values[z] >>= z * (8 * values.itemsize - 1) // 4
    values[:, 3, 3] = 5
    with h5py.File(folder / "a.h5", "w") as file:
        file.create_dataset("a", data=values, chunks=(1, 17, 19), scaleoffset=0, fillvalue=fill)
    equals_h5py(spt, folder)


def plan_of(layout: str) -> Any:
    plan = h5p.create(h5p.DATASET_CREATE)
    if layout == "compact":
        plan.set_layout(h5d.COMPACT)
    elif layout != "contiguous":
        plan.set_chunk(CHUNKS)
    if layout == "implicit":
        plan.set_alloc_time(h5d.ALLOC_TIME_EARLY)
    if layout == "n-bit":
        plan.set_filter(h5z.FILTER_NBIT, 0, ())
    if layout in ("shuffled", "raw edges"):
        plan.set_shuffle()
    if layout == "raw edges":
        # h5py has no call for this, but its extension links the library that has.
        assert ctypes.CDLL(h5p.__file__).H5Pset_chunk_opts(ctypes.c_int64(plan.id), 2) == 0
    return plan


def laid_out(layout: str, version: str, spt: Spt, folder: Path) -> None:
    with h5py.File(folder / "a.h5", "w", libver=version) as file:
        write.create(file, "a", h5t.STD_U16BE, samples(SHAPE, "u2"), plan_of(layout))
    equals_h5py(spt, folder)


def aged(layout: str, version: int, continued: bool, spt: Spt, folder: Path) -> None:
    values = samples(SHAPE, "f4")
    with h5py.File(folder / "a.h5", "w", libver="earliest") as file:
        write.create(file, "a", h5t.IEEE_F32BE, values, plan_of(layout))
    write.age_layout(folder / "a.h5", "a", version, continued)
    equals_h5py(spt, folder)
    same(read(spt, folder, folder / "a.h5"), values)


def odd_integer(bits: tuple[int, int, int], signed: bool, layout: str, spt: Spt, folder: Path) -> None:
    dtype = "i8" if signed else "u8"
    kind = write.integer_type(*bits, signed, big=layout == "n-bit")
    with h5py.File(folder / "a.h5", "w") as file:
        write.create(file, "a", kind, samples(SHAPE, dtype) >> (64 - bits[1]), plan_of(layout))
    equals_h5py(spt, folder, dtype=dtype)


def odd_float(fields: tuple[int, int, int, int], layout: str, spt: Spt, folder: Path) -> None:
    values = samples(SHAPE, "f8")
    values.flat[:6] = [np.inf, -np.inf, np.nan, 0, 2.0 ** -(2 ** (fields[1] - 1)), -0.0]
    with h5py.File(folder / "a.h5", "w") as file:
        write.create(file, "a", write.float_type(*fields, big=layout == "shuffled"), values, plan_of(layout))
    equals_h5py(spt, folder, dtype="f8")


def other_type(dtype: Any, refusal: str, spt: Spt, folder: Path) -> None:
    with h5py.File(folder / "a.h5", "w") as file:
        if isinstance(dtype, str) and dtype == "committed":
            file["kind"] = np.dtype(">i2")
            dtype = file["kind"]
        dataset = file.create_dataset("a", SHAPE, dtype)
        if not refusal:
            dataset[...] = samples(SHAPE, "u1") % 2
    equals_h5py(spt, folder, refusal)


def long_rows(spt: Spt, folder: Path) -> None:
    """Numbers that have to be converted are read in pieces, which do not divide this shape."""
    with h5py.File(folder / "a.h5", "w") as file:
        write.create(file, "a", write.integer_type(2, 12, 1, True), samples((2, 301, 300), "i2") >> 4)
    equals_h5py(spt, folder, dtype="i2")


def sparse(version: str, maxshape: Any, spt: Spt, folder: Path) -> None:
    """More chunks than one page or node of an index holds, of which some were never written."""
    with h5py.File(folder / "a.h5", "w", libver=version) as file:
        dataset = file.create_dataset(
            "a", (9, 40, 50), "i2", chunks=(1, 2, 2), maxshape=maxshape, fillvalue=-3
        )
        dataset[:3], dataset[8, 5:] = samples((3, 40, 50), "i2"), 9
    equals_h5py(spt, folder)


def user_block(size: int, version: str, settings: dict[str, Any], spt: Spt, folder: Path) -> None:
    with h5py.File(folder / "a.mat", "w", libver=version, userblock_size=size) as file:
        file.create_dataset("a", data=samples(SHAPE, "f4"), **settings)
    same(read(spt, folder, folder / "a.mat"), samples(SHAPE, "f4"))


def links(version: str, count: int, spt: Spt, folder: Path) -> None:
    with h5py.File(folder / "b.h5", "w") as file:
        file.create_dataset("deep/b", data=samples(SHAPE, "u2"), chunks=CHUNKS)
    with h5py.File(folder / "a.h5", "w", libver=version) as file:
        for number in range(count):
            file[f"note_{number}"] = number
        file["outside"], file["a"] = h5py.ExternalLink("b.h5", "/deep"), h5py.SoftLink("/outside/b")
        file["loop"], file["virtual"] = h5py.SoftLink("/loop"), h5py.SoftLink("/")
    equals_h5py(spt, folder)
    (folder / "b.h5").unlink()
    refused(spt, folder / "a.h5", "b.h5")


def elsewhere(spt: Spt, folder: Path) -> None:
    with h5py.File(folder / "a.h5", "w", libver="latest") as file:
        layout = h5py.VirtualLayout(SHAPE, "f4")
        layout[...] = h5py.VirtualSource("b.h5", "a", SHAPE)
        file.create_virtual_dataset("v", layout)
        file.create_dataset("e", SHAPE, "u1", external=[(str(folder / "e.raw"), 0, h5py.h5f.UNLIMITED)])
        file["a"] = samples(SHAPE, "u1")
    equals_h5py(spt, folder)
    refused(spt, folder / "a.h5", "virtual", options=("--var", "v"))
    refused(spt, folder / "a.h5", "external files", options=("--var", "e"))


def steps(name: str, options: tuple[str, ...], spt: Spt, folder: Path) -> None:
    values = samples(SERIES, "f4")
    write.step_groups(folder / "a.h5", values, name)
    same(read(spt, folder, folder / "a.h5", *options), values[:, 0])
    timed(spt.info(folder / "a.h5", *options), [0, 5, 10])
    same(read(spt, folder, folder / "a.h5", "--var", name.replace("{}", "5")), values[1, 0])


def step_times(spt: Spt, folder: Path) -> None:
    values = samples(SERIES, "f4")
    for place in ["attribute", "scalar", "list"]:
        write.step_groups(folder / "a.h5", values, "run/step_{}/rho")
        with h5py.File(folder / "a.h5", "a") as file:
            for t in range(3):
                group = file[f"run/step_{5 * t}"]
                {"attribute": group.attrs, "scalar": group, "list": {}}[place]["time"] = t / 4
            file["run/time"] = np.arange(3) / 4 + (place != "list")
        timed(spt.info(folder / "a.h5"), [0, 0.25, 0.5])


def not_steps(spt: Spt, folder: Path) -> None:
    write.step_groups(folder / "a.h5", samples(SERIES, "f4"), "block_{}/rho")
    refused(spt, folder / "a.h5", "block_10/rho", "--var")
    write.step_groups(folder / "a.h5", samples(SERIES, "f4"), "t{}")
    refused(spt, folder / "a.h5", "t10", "--var")
    with h5py.File(folder / "a.h5", "w") as file:
        for number in (1, 2):
            file[f"time{number}"] = [number, 4, 9]
            file[f"time{number}"].make_scale()
        file.create_dataset("a", (3, *SHAPE), "u1").dims[0].attach_scale(file["time2"])
    timed(spt.info(folder / "a.h5"), [2, 4, 9])
    write.step_groups(folder / "a.h5", samples(SERIES, "i2"))
    with h5py.File(folder / "a.h5", "a") as file:
        file["step_5/rho"].attrs["scale_factor"] = 2.0
    refused(spt, folder / "a.h5", "step_5/rho", "scale_factor")


def imaris(spt: Spt, folder: Path) -> None:
    values = samples(SERIES, "u2")
    write.imaris(folder / "a.ims", values, CHUNKS, compression="gzip")
    same(read(spt, folder, folder / "a.ims"), values)
    same(read(spt, folder, folder / "a.ims", "--var", "DataSet/ResolutionLevel 1"), write.halved(values))
    one = "DataSet/ResolutionLevel 0/TimePoint 2/Channel 1/Data"
    same(read(spt, folder, folder / "a.ims", "--var", one), values[2, 1])
    info = spt.info(folder / "a.ims")
    placed(info, [10.25, 20.125, 31], [0.5, 0.25, 2])
    timed(info, [0, 1.5, 3], "seconds since 2020-02-29 23:59:00")
    assert [channel["name"] for channel in info["channels"]] == ["dye 0", "dye 1"]


def big_data_viewer(name: str, spt: Spt, folder: Path) -> None:
    values = samples(SERIES, "u2")
    write.big_data_viewer(folder / "a.h5", values, ["1 0 0 20 0 1 0 40 0 0 1 60"], scaleoffset=0)
    same(read(spt, folder, folder / name), values)
    info = spt.info(folder / name)
    placed(info, [10, 20, 30], [0.5, 0.5, 2])
    assert [channel["name"] for channel in info["channels"]] == ["dye 0", "dye 1"]
    placed(spt.info(folder / name, "--var", "s01/1"), [10.25, 20.25, 30], [1, 1, 2])
    write.big_data_viewer(folder / "a.h5", values, tiles=True)
    refused(spt, folder / name, "s00", "s01", "--var")
    same(read(spt, folder, folder / name, "--var", "s01"), values[:, 1])


def open_pmd(axes: str, order: str, spt: Spt, folder: Path) -> None:
    values = samples(SERIES, "f4")
    write.open_pmd(folder / "a.h5", values, axes, order)
    expected = 2 * np.concatenate([values, np.full_like(values[:, :1], 7)], axis=1)
    same(read(spt, folder, folder / "a.h5"), expected)
    same(read(spt, folder, folder / "a.h5", "--var", "data/100/fields/E/y"), expected[2, 1])
    info = spt.info(folder / "a.h5")
    placed(info, [0.01025, 0.02, 0.03], [0.0005, 0.00025, 0.002])
    timed(info, [0, 5e-15, 1e-14], "s")
    with h5py.File(folder / "a.h5", "a") as file:
        file["data/0/fields/E"].attrs["geometry"] = "thetaMode"
    refused(spt, folder / "a.h5", "thetaMode", "not supported")


def equals_vtk(spt: Spt, folder: Path, path: Path, reader: Any, name: str, expected: Array) -> None:
    """Compares the values, times and outermost samples with those of VTK's `reader`."""
    reader.SetFileName(str(path))
    reader.UpdateInformation()
    times = reader.GetOutputInformation(0).Get(vtkStreamingDemandDrivenPipeline.TIME_STEPS())
    found, info = read(spt, folder, path, "--var", name), spt.info(path, "--var", name)
    same(found, expected)
    if len(found) > 1:
        timed(info, times)
    reader.UpdateTimeStep(times[-1] if times else 0)
    grid: Any = reader.GetOutputDataObject(0)
    while not isinstance(grid, vtkDataSet):
        grid = grid.GetBlock(0)
    on_cells = grid.GetCellData().HasArray(name)
    theirs = vtk_arrays.vtk_to_numpy((grid.GetCellData() if on_cells else grid.GetPointData()).GetArray(name))
    same(np.moveaxis(found[-1], 0, -1).ravel(), theirs.ravel())
    points = np.array([grid.GetPoint(i) for i in range(grid.GetNumberOfPoints())])
    points = points.reshape(*(n + on_cells for n in found.shape[2:]), 3)
    if on_cells:
        points = (points[1:, 1:, 1:] + points[:-1, :-1, :-1]) / 2
    bounds = [points.min(axis=(0, 1, 2)), points.max(axis=(0, 1, 2))]
    np.testing.assert_allclose([info["bounds"]["min"], info["bounds"]["max"]], bounds, rtol=1e-6)


def vtkhdf(steps: int, components: int, on_cells: bool, spt: Spt, folder: Path) -> None:
    values = samples((steps, components, *SHAPE), "f4")
    turned = [[0, -1, 0], [0.8, 0, -0.6], [0.6, 0, 0.8]] if components > 1 else None
    write.vtkhdf(folder / "a.vtkhdf", values, on_cells, turned)
    equals_vtk(spt, folder, folder / "a.vtkhdf", vtkHDFReader(), "a", values)


def xdmf_item(storage: str, folder: Path, values: Array, step: int) -> str:
    """A DataItem with one step of `values`, which are (t, z, y, x, c)."""
    own = values[step].squeeze(-1) if values.shape[-1] == 1 else values[step]
    shape = " ".join(map(str, own.shape))
    item = f'<DataItem Dimensions="{shape}" NumberType="Float" Precision="4" '
    if storage == "inline":
        return f'{item} Format="XML">\n{" ".join(f"{value:.9g}" for value in own.flat)}</DataItem>'
    if storage == "binary":
        (folder / "a.bin").write_bytes(b"head" + values.astype(">f4").tobytes())
        return f'{item} Format="Binary" Endian="Big" Seek="{4 + step * own.nbytes}">a.bin</DataItem>'
    if storage == "zlib":
        (folder / f"{step}.gz").write_bytes(zlib.compress(own.tobytes(), wbits=31))
        return f'{item} Format="Binary" Compression="Zlib">{step}.gz</DataItem>'
    with h5py.File(folder / "a.h5", "a") as file:
        if storage == "slab":
            file.require_dataset("all", (2 * len(values), *own.shape), "f4")[2 * step] = own
            whole = f'<DataItem Dimensions="6 {shape}" Format="HDF">&data;:/all</DataItem>'
            rank = own.ndim + 1
            rows = f"{2 * step} {'0 ' * own.ndim} {'1 ' * rank} 1 {shape}"
            choice = f'<DataItem Dimensions="3 {rank}" Format="XML">{rows}</DataItem>'
            return f'<DataItem ItemType="HyperSlab" Dimensions="{shape}">{choice}{whole}</DataItem>'
        if storage == "join":
            parts = ""
            for c in range(3):
                file[f"{step}/{c}"] = own[..., c]
                parts += f'<DataItem Dimensions="{shape[:-2]}" Format="HDF">a.h5:/{step}/{c}</DataItem>'
            function = 'ItemType="Function" Function="JOIN($0, $1, $2)"'
            return f'<DataItem {function} Dimensions="{shape}">{parts}</DataItem>'
        file.create_dataset(f"{step}", data=own.ravel() if storage == "flat" else own, compression="gzip")
    return f'{item} Format="HDF">\n  a.h5:/{step}\n</DataItem>'


def xdmf(storage: str, components: int, on_cells: bool, even: bool, spt: Spt, folder: Path) -> None:
    values = samples((3, *SHAPE, components), "f4")
    points = [n + on_cells for n in SHAPE]
    mesh = f'<Topology TopologyType="3D{"Co" * even}RectMesh" Dimensions="{" ".join(map(str, points))}"/>'
    lists: Any = [[30, 20, 10], [2, 0.25, 0.5]] if even else [np.arange(n) ** 2 + n for n in points[::-1]]
    items = "".join(f'<DataItem Dimensions="{len(a)}">{" ".join(map(str, a))}</DataItem>' for a in lists)
    mesh += f'<Geometry GeometryType="{"ORIGIN_DXDYDZ" if even else "VXVYVZ"}">{items}</Geometry>'
    shared = (
        '<Topology Reference="/Xdmf/Domain/Topology[1]"/><Geometry Reference="/Xdmf/Domain/Geometry[1]"/>'
    )
    if on_cells:
        shared = '<xi:include xpointer="xpointer(//Domain/*[self::Topology or self::Geometry])"/>'
    kind = f'AttributeType="{"Vector" if components > 1 else "Scalar"}" Center="{"Cell" if on_cells else "Node"}"'
    grids = "".join(
        f'<Grid Name="g">{shared}<Attribute Name="a" {kind}>{xdmf_item(storage, folder, values, t)}</Attribute></Grid>'
        for t in range(3)
    )
    times = '<Time TimeType="List"><DataItem Dimensions="3">0.5 1 4</DataItem></Time>'
    if even:
        times = '<Time TimeType="HyperSlab"><DataItem Dimensions="3">0.5 0.25 3</DataItem></Time>'
    (folder / "a.xmf").write_text(
        '<?xml version="1.0" ?>\n<!DOCTYPE Xdmf SYSTEM "Xdmf.dtd" [<!ENTITY data "a.h5">]>\n'
        f'<Xdmf xmlns:xi="http://www.w3.org/2001/XInclude" Version="2.0"><Domain>{mesh}'
        f'<Grid GridType="Collection" CollectionType="Temporal">{times}{grids}</Grid></Domain></Xdmf>'
    )
    expected = np.moveaxis(values, -1, 1)
    if storage in ("flat", "zlib"):
        # VTK's reader has neither.
        same(read(spt, folder, folder / "a.xmf"), expected)
    else:
        equals_vtk(spt, folder, folder / "a.xmf", vtkXdmfReader(), "a", expected)


def wild_imaris(spt: Spt, folder: Path) -> None:
    path = WILD / "imaris/image.ims"
    with h5py.File(path) as file:
        level = file["DataSet/ResolutionLevel 0"]
        image = {name: value.tobytes().decode() for name, value in file["DataSetInfo/Image"].attrs.items()}
        nx, ny, nz = size = np.array([int(image[axis]) for axis in "XYZ"])
        values = np.stack([level[f"TimePoint {t}/Channel 0/Data"][:nz, :ny, :nx] for t in range(len(level))])
    low, high = (np.array([float(image[f"Ext{end}{a}"]) for a in range(3)]) for end in ("Min", "Max"))
    same(read(spt, folder, path), values)
    info = spt.info(path)
    placed(info, low + (high - low) / size / 2, (high - low) / size)
    timed(info, [0, 1, 2], "seconds since 2000-01-01 00:00:00")


def wild_big_data_viewer(name: str, spt: Spt, folder: Path) -> None:
    path = WILD / "bdv" / name
    affine = np.array(ElementTree.parse(path.with_suffix(".xml")).findtext(".//affine", "").split(), "f8")
    matrix = affine.reshape(3, 4)
    with h5py.File(path.with_suffix(".h5")) as file:
        factors = file["s00/resolutions"][0]
        values = np.stack([file[f"{t}/s00/0/cells"][...] for t in file if t.startswith("t")]).view("u2")
    same(read(spt, folder, path), values)
    placed(spt.info(path), matrix @ [*(factors - 1) / 2, 1], matrix.diagonal() * factors)


def wild_open_pmd(name: str, spt: Spt, folder: Path) -> None:
    path = WILD / "openpmd-femm-3d.h5"
    with h5py.File(path) as file:
        record = file[f"data/1/meshes/{name}"]
        assert list(record.attrs["axisLabels"]) == [b"x", b"y", b"z"]
        parts = [
            part[...] if isinstance(part, h5py.Dataset) else np.full(part.attrs["shape"], part.attrs["value"])
            for part in record.values()
        ]
        same(read(spt, folder, path, "--var", name), np.stack([part.T for part in parts]))
        placed(spt.info(path, "--var", name), record.attrs["gridGlobalOffset"], record.attrs["gridSpacing"])


def wild_enzo(spt: Spt, folder: Path) -> None:
    path, name = WILD / "moving7_0010.cpu0000", "Grid00000001/Density"
    with h5py.File(path) as file:
        same(read(spt, folder, path, "--var", name), file[name][...])


def storage_checks() -> Iterator[partial[None]]:
    product = itertools.product
    versions = ["earliest", "latest"]
    for order, dtype in product("<>", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]):
        yield partial(plain, order + dtype, "earliest", {})
    shapes = [None, (None, 18, 21), (5, None, 21), (None, None, 21), (9, 40, 40)]
    for version, maxshape, compression in product(versions, shapes, [None, "gzip"]):
        yield partial(
            plain, "u2", version, {"chunks": CHUNKS, "maxshape": maxshape, "compression": compression}
        )
    for compression in [None, "gzip"]:
        yield partial(plain, "u2", "latest", {"chunks": SHAPE, "compression": compression})
    for layout, version in product(["compact", "implicit", "raw edges"], versions):
        yield partial(laid_out, layout, version)
    for layout, age, continued in product(["compact", "contiguous", "chunked"], [1, 2], [False, True]):
        yield partial(aged, layout, age, continued or layout == "compact")
    yield partial(sparse, "earliest", None)
    for maxshape in [None, (None, 40, 50), (9, None, 50), (None, None, 50)]:
        yield partial(sparse, "latest", maxshape)
    for size, version, chunks in [
        (512, "earliest", None),
        (4096, "earliest", CHUNKS),
        (1024, "latest", CHUNKS),
    ]:
        yield partial(user_block, size, version, {"chunks": chunks})
    yield from (partial(links, version, count) for version, count in product(versions, [0, 40]))
    yield partial(elsewhere)

    plugins: Any = hdf5plugin
    filters: list[dict[str, Any]] = [
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
        {"compression": "lzf", "shuffle": True},
        {"compression": "szip"},
        {"compression": "szip", "compression_opts": ("ec", 8)},
        {"scaleoffset": 0},
        {"scaleoffset": 0, "fillvalue": 3, "compression": "gzip"},
        dict(plugins.LZ4()),
        dict(plugins.Zstd()),
    ]
    for settings, dtype in product(filters, ["u1", ">i2", "f4", "f8"]):
        yield partial(plain, dtype, "latest", {"chunks": CHUNKS, **settings})
    for dtype, fill in product(["u1", "i1", "u2", ">i2", "i4", ">u4", "i8"], [None, 5]):
        yield partial(scale_offset, dtype, fill)
    for name, shuffle in product(["blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"], range(3)):
        yield partial(plain, "u2", "earliest", {"chunks": CHUNKS, **plugins.Blosc(name, shuffle=shuffle)})
    for name, plugin in [
        ("Blosc2", "Blosc2"),
        ("bzip2", "BZip2"),
        ("bitshuffle", "Bitshuffle"),
        ("ZFP", "Zfp"),
    ]:
        yield partial(plain, "f4", "latest", {"chunks": CHUNKS, **getattr(plugins, plugin)()}, refusal=name)

    layouts = ["contiguous", "n-bit", "shuffled"]
    integers = [(1, 3, 2), (2, 12, 0), (2, 12, 4), (3, 24, 0), (4, 17, 5), (8, 40, 20)]
    yield from (partial(odd_integer, *case) for case in product(integers, [False, True], layouts))
    floats = [(2, 8, 7, 0), (1, 4, 3, 0), (4, 6, 13, 7), (3, 7, 16, 0), (6, 10, 37, 0)]
    yield from (partial(odd_float, *case) for case in product(floats, layouts))
    yield partial(long_rows)
    for kind in [bool, h5py.enum_dtype({"no": 0, "yes": 1}, ">i2"), "committed"]:
        yield partial(other_type, kind, "")
    for odd, refusal in [("c8", "compound"), ("f4,i2", "compound"), ("3f4", "array"), ("V4", "opaque")]:
        yield partial(other_type, np.dtype(odd), refusal)
    yield partial(other_type, np.longdouble, "extended-precision")


def convention_checks() -> Iterator[partial[None]]:
    product = itertools.product
    for name in ["step_{}/rho", "Step#{}/Block/rho", "data/{}/rho", "rho/t={}.0", "Time: {} y/rho"]:
        yield partial(steps, name, ())
    yield partial(steps, "step_{}/rho", ("--var", "rho"))
    for name in ["step_{}/rho", "block_{}/rho", "rho_{}", "s{}/rho_{}"]:
        yield partial(steps, name, ("--var", name.replace("{}", "{t}")))
    yield from map(partial, [step_times, not_steps, imaris, wild_imaris, wild_enzo])
    yield from (partial(big_data_viewer, name) for name in ["a.h5", "a.xml"])
    yield from (partial(open_pmd, *case) for case in product(["zyx", "xyz", "yzx"], "CF"))
    yield from (partial(vtkhdf, *case) for case in product([1, 3], [1, 3], [False, True]))
    for storage, on_cells in product(["inline", "binary", "zlib", "hdf", "flat", "slab"], [False, True]):
        yield partial(xdmf, storage, 1, on_cells, on_cells)
        yield partial(xdmf, storage, 3, on_cells, not on_cells)
    yield partial(xdmf, "join", 3, False, True)
    for name, ending in product(["mri-stack", "mir-stack-movie"], [".h5", ".xml"]):
        yield partial(wild_big_data_viewer, name + ending)
    yield from (partial(wild_open_pmd, name) for name in "BE")


def main() -> None:
    spt = Spt(parser(__doc__).parse_args().spt)
    checks = [*storage_checks(), *convention_checks()]
    run_checks((f"{check.func.__name__}{check.args}", partial(check, spt)) for check in checks)


if __name__ == "__main__":
    main()
