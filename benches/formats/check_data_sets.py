"""Checks derived fields against NumPy, and true heights against the formulas of CF's appendix D.

The data is WRF, hybrid height, CAM and ROMS from ../shared/data/wild, and ocean grids that are made here.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
from common import ROOT, Array, Spt, parser, run_checks, vtk_arrays
from vtkmodules import vtkIOXML

WILD = ROOT.parent / "shared/data/wild"
WRF = WILD / "wrfout.nc"


def read(path: Path) -> dict[str, Array]:
    """Every variable of numbers in a NetCDF file, with NaN for what is missing."""
    with netCDF4.Dataset(path) as file:
        numeric = {name: variable for name, variable in file.variables.items() if variable.dtype != "S1"}
        return {name: np.ma.filled(variable[...].astype(float), np.nan) for name, variable in numeric.items()}


def exported(spt: Spt, folder: Path, *arguments: object) -> dict[str, Array]:
    spt("export", *arguments, "-o", folder / "out.nc", "--force")
    return read(folder / "out.nc")


def assert_close(found: Array, expected: Array, tolerance: float = 1e-5) -> None:
    """`tolerance` is a share of the largest value. The same voxels must be missing."""
    assert np.isfinite(expected).any()
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.nanmax(np.abs(expected)))


def centred(values: Array, axis: int) -> Array:
    return np.asarray(np.lib.stride_tricks.sliding_window_view(values, 2, axis).mean(-1))


def winds(wrf: dict[str, Array]) -> list[Array]:
    return [centred(wrf[name], axis) for name, axis in zip("UVW", (3, 2, 1), strict=True)]


def wrf_heights(wrf: dict[str, Array]) -> Array:
    return centred(wrf["PH"] + wrf["PHB"], 1) / 9.81


def at_levels(values: Array, heights: Array, levels: Array) -> Array:
    """`np.interp` in each column of (t, z, y, x), and NaN beyond its ends."""
    steps, _, rows, columns = values.shape
    heights = np.broadcast_to(heights, values.shape)
    result = np.full((steps, len(levels), rows, columns), np.nan)
    for t, y, x in np.ndindex(steps, rows, columns):
        order = np.argsort(heights[t, :, y, x])
        if np.isfinite(heights[t, :, y, x]).all():
            result[t, :, y, x] = np.interp(
                levels, heights[t, order, y, x], values[t, order, y, x], np.nan, np.nan
            )
    return result


def assert_at_heights(out: dict[str, Array], name: str, axis: str, values: Array, heights: Array) -> None:
    levels = out[axis]
    ends = [np.nanmin(heights), np.nanmax(heights)]
    np.testing.assert_allclose(levels[[0, -1]], ends, atol=0.01 * (ends[1] - ends[0]))
    assert len(levels) >= values.shape[1]
    expected = at_levels(values, heights, levels)
    # A level on a column's very end may be rounded to either side of it.
    on_an_end = np.isclose(
        levels[:, None, None, None], heights[:, None, [0, -1]], rtol=1e-12, atol=1e-12
    ).any(2)
    assert_close(np.where(on_an_end, np.nan, out[name]), np.where(on_an_end, np.nan, expected))


def check_wrf_expressions(spt: Spt, folder: Path) -> None:
    wrf = read(WRF)
    u, v, w = winds(wrf)
    pressure = wrf["P"] + wrf["PB"]
    cases = {
        "u=U": u,
        "speed=mag(U,V,W)": np.sqrt(u**2 + v**2 + w**2),
        "kelvin=(T+300)*((P+PB)/1e5)^(2/7)": (wrf["T"] + 300) * (pressure / 1e5) ** (2 / 7),
        "wet=where(QCLOUD>1e-5,log10(QCLOUD),-9)": np.log10(
            np.where(wrf["QCLOUD"] > 1e-5, wrf["QCLOUD"], 1e-9)
        ),
        "ratio=(P+PB)/PSFC": pressure / wrf["PSFC"][:, None],
        "spin=ddx(V)-ddy(U)": np.gradient(v, 1e4, axis=3) - np.gradient(u, 1e4, axis=2),
        "lapse=ddz(T)": np.gradient(wrf["T"], axis=1) / np.gradient(wrf_heights(wrf), axis=1),
    }
    out = exported(spt, folder, WRF, *(f"--derive={text}" for text in cases))
    for text, expected in cases.items():
        assert_close(out[text.split("=")[0]], expected, 1e-4)


def check_calculus(spt: Spt, folder: Path) -> None:
    """On uneven and descending axes, in pieces that a small budget cuts."""
    generator = np.random.default_rng(1)
    shape = (40, 90, 130)
    z, y, x = (np.cumsum(generator.uniform(0.5, 2, length)) for length in shape)
    y = -y
    fields = {name: generator.normal(size=shape) for name in "uvw"}
    with netCDF4.Dataset(folder / "flow.nc", "w") as file:
        for name, positions in zip("zyx", (z, y, x), strict=True):
            file.createDimension(name, len(positions))
            file.createVariable(name, "f8", (name,))[:] = positions
        for name, values in fields.items():
            file.createVariable(name, "f8", tuple("zyx"), zlib=True, complevel=1, chunksizes=(8, 32, 32))[
                :
            ] = values
    # Component i along direction j.
    g = np.array([np.gradient(fields[name], z, y, x)[::-1] for name in "uvw"])
    strain, rotation = (g + g.swapaxes(0, 1)) / 2, (g - g.swapaxes(0, 1)) / 2
    cases = {
        "spin=vorticity(u,v,w)": np.sqrt(2 * (rotation**2).sum((0, 1))),
        "spread=divergence(u,v,w)": np.trace(g),
        "q=qcriterion(u,v,w)": ((rotation**2).sum((0, 1)) - (strain**2).sum((0, 1))) / 2,
        "twice=ddz(ddz(u*v))+ddx(ddy(ddx(w)))": np.gradient(
            np.gradient(fields["u"] * fields["v"], z, axis=0), z, axis=0
        )
        + np.gradient(np.gradient(g[2, 0], y, axis=1), x, axis=2),
    }
    out = exported(
        spt,
        folder,
        folder / "flow.nc",
        "--memory=100M",
        "--threads=2",
        *(f"--derive={text}" for text in cases),
    )
    for text, expected in cases.items():
        assert_close(out[text.split("=")[0]][0], expected, 1e-12)


def check_wrf_heights(spt: Spt, folder: Path) -> None:
    wrf = read(WRF)
    heights = wrf_heights(wrf)
    speed = np.sqrt(sum(part**2 for part in winds(wrf)))
    slopes = "--derive=flat=ddx((PH+PHB)/9.81)", "--derive=upright=ddz(z)"
    out = exported(spt, folder, WRF, "--var=QCLOUD", "--derive=speed=mag(U,V,W)", *slopes, "--heights=auto")
    assert_at_heights(out, "QCLOUD", "height", wrf["QCLOUD"], heights)
    assert_at_heights(out, "speed", "height", speed, heights)
    assert np.nanmax(abs(out["flat"])) < 1e-6 and np.nanmax(abs(out["upright"] - 1)) < 1e-6
    assert out["west_east"][1] == out["south_north"][1] == 10000
    out = exported(spt, folder, WRF, "--var=T", "--heights=P+PB")
    assert_at_heights(out, "T", "pressure", wrf["T"], wrf["P"] + wrf["PB"])
    assert "--heights auto" in spt("info", WRF, "--var=T")


def check_hybrid_height(spt: Spt, folder: Path) -> None:
    path = WILD / "hybrid_height.nc"
    own = read(path)
    heights = own["level_height"][:, None, None] + own["sigma"][:, None, None] * own["surface_altitude"]
    out = exported(spt, folder, path, "--heights=auto")
    assert_at_heights(
        out, "air_potential_temperature", "height", own["air_potential_temperature"][None], heights[None]
    )
    assert "--heights auto" in spt("info", path)


def check_cam(spt: Spt, folder: Path) -> None:
    path = WILD / "cam_vinth2p.nc"
    own = read(path)
    pressure = own["hyam"][:, None, None] * 1e5 + own["hybm"][:, None, None] * own["PS"][:, None]
    assert_at_heights(
        exported(spt, folder, path, "--var=T", "--heights=auto"), "T", "pressure", own["T"], pressure
    )
    assert spt.info(path, "--var=T", "--heights=auto")["axes"]["z"]["points_down"]


def ocean_heights(kind: str, terms: dict[str, Any]) -> Array:
    s, stretch = terms["s"][:, None, None], terms["C"][:, None, None]
    eta, depth, critical = terms["eta"][:, None], terms["depth"], terms["depth_c"]
    if kind == "ocean_sigma_coordinate":
        return np.asarray(eta + s * (depth + eta))
    if kind == "ocean_s_coordinate":
        a, b = terms["a"], terms["b"]
        stretch = (1 - b) * np.sinh(a * s) / np.sinh(a) + b * (
            np.tanh(a * (s + 0.5)) / (2 * np.tanh(a / 2)) - 0.5
        )
        return np.asarray(eta * (1 + s) + critical * s + (depth - critical) * stretch)
    if kind == "ocean_s_coordinate_g1":
        level = critical * s + (depth - critical) * stretch
        return np.asarray(level + eta * (1 + level / depth))
    return np.asarray(eta + (eta + depth) * (critical * s + depth * stretch) / (critical + depth))


def write_model(path: Path, kind: str, terms: dict[str, Any], level: str, units: dict[str, str]) -> Array:
    """A file with the `terms` of a formula, whose coordinate is the term `level`. Returns its field."""
    values = np.random.default_rng(2).normal(size=(2, 12, 9, 14))
    dimensions = {0: (), 1: ("k",), 2: ("y", "x"), 3: ("time", "y", "x")}
    with netCDF4.Dataset(path, "w") as file:
        for name, length in zip(["time", "k", "y", "x"], values.shape, strict=True):
            file.createDimension(name, length)
        file.createVariable("field", "f8", ("time", "k", "y", "x"))[:] = values
        names = {term: "k" if term == level else f"my_{term}" for term in terms}
        for term, name in names.items():
            variable = file.createVariable(name, "f8", dimensions[np.ndim(terms[term])])
            variable[...] = terms[term]
            variable.units = units.get(term, "1")
        file["k"].standard_name = kind
        file["k"].formula_terms = " ".join(f"{term}: {name}" for term, name in names.items())
    return values


def check_ocean(spt: Spt, kind: str, folder: Path) -> None:
    generator = np.random.default_rng(3)
    s = np.linspace(-0.96, -0.04, 12)
    depth = generator.uniform(30, 900, (9, 14))
    depth[:2, :3] = np.nan
    terms = {
        "s": s,
        "C": -(s**2),
        "eta": generator.normal(size=(2, 9, 14)),
        "depth": depth,
        "depth_c": 20.0,
        "a": 5.0,
        "b": 0.4,
    }
    is_sigma = kind == "ocean_sigma_coordinate"
    named = {"sigma": s, "eta": terms["eta"], "depth": depth} if is_sigma else terms
    values = write_model(
        folder / "sea.nc", kind, named, "sigma" if is_sigma else "s", {"eta": "m", "depth": "m"}
    )
    out = exported(spt, folder, folder / "sea.nc", "--var=field", "--heights=auto")
    assert_at_heights(out, "field", "height", values, ocean_heights(kind, terms))


def check_sigma(spt: Spt, folder: Path) -> None:
    """Its terms are in different units."""
    sigma = np.linspace(0.98, 0.05, 12)
    surface = np.random.default_rng(4).uniform(800, 1020, (2, 9, 14))
    terms = {"sigma": sigma, "ps": surface, "ptop": 5000.0}
    values = write_model(
        folder / "air.nc", "atmosphere_sigma_coordinate", terms, "sigma", {"ps": "hPa", "ptop": "Pa"}
    )
    out = exported(spt, folder, folder / "air.nc", "--var=field", "--heights=auto")
    assert_at_heights(
        out, "field", "pressure", values, 5000 + sigma[:, None, None] * (100 * surface[:, None] - 5000)
    )


def check_roms(spt: Spt, folder: Path) -> None:
    """Two files, of which each has the sea floor, and velocities with a sample fewer than the cells."""
    paths = sorted((WILD / "roms").glob("*.nc"))
    files = [read(path) for path in paths]
    temp, zeta, u = (np.concatenate([file[name] for file in files]) for name in ("temp", "zeta", "u"))
    first = files[0]
    terms = {
        "s": first["s_rho"],
        "C": first["Cs_r"],
        "eta": zeta,
        "depth": first["h"],
        "depth_c": first["hc"],
    }
    heights = ocean_heights(f"ocean_s_coordinate_g{first['Vtransform']:.0f}", terms)
    out = exported(spt, folder, *paths, "--var=temp", "--derive=east=u", "--heights=auto")
    assert_at_heights(out, "temp", "height", temp, heights)
    assert_at_heights(out, "east", "height", centred(np.pad(u, [(0, 0)] * 3 + [(1, 1)], "edge"), 3), heights)


def check_wrf_store(spt: Spt, ending: str, folder: Path) -> None:
    wrf = read(WRF)
    store = folder / f"run.{ending}"
    done = spt.run("build", WRF, "--var=all", "--max-error=0.1%,T=0.05,PB=0", "-o", store)
    assert done.returncode == 0 and "U, V, W, PH, PHB" in done.stderr, done.stderr
    out = exported(spt, folder, store)
    for name in ["T", "P", "PB", "QVAPOR", "QCLOUD", "QRAIN"]:
        bound = {"T": 0.05, "PB": 0}.get(name, np.ptp(wrf[name]) / 1000)
        assert bound / 2 <= abs(out[name] - wrf[name]).max() <= bound * (1 + 1e-9), name

    spt("export", store, "--time=1", "-o", folder / "out.vti")
    reader = vtkIOXML.vtkXMLImageDataReader()
    reader.SetFileName(str(folder / "out.vti"))
    reader.Update()
    for name in ["T", "QRAIN"]:
        found = vtk_arrays.vtk_to_numpy(reader.GetOutput().GetPointData().GetArray(name))
        np.testing.assert_array_equal(found, out[name][1].ravel())

    refusals = {
        "--var=all --max-error=0.05": "T (K) and P (Pa)",
        "--var=T,U": "--derive u=U",
        "--var=T,HGT": "48 x 48 x 1,",
        "--var=T,cloud": "QCLOUD",
    }
    for flags, advice in refusals.items():
        done = spt.run("build", WRF, *flags.split(), "-o", folder / f"refused.{ending}")
        # The builder refuses a bound, and the rest is bad usage.
        assert done.returncode == (1 if "--max-error" in flags else 2) and advice in done.stderr, done.stderr


STORM = ["--var=QCLOUD", "--derive=speed=mag(U,V,W)", "--heights=auto"]


def picture(spt: Spt, folder: Path, *arguments: object) -> bytes:
    spt("render", *arguments, "--size=96x64", "--backend=cpu", "--exact", "--force", "-o", folder / "out.png")
    return (folder / "out.png").read_bytes()


def check_parts_and_scenes(spt: Spt, folder: Path) -> None:
    store, scene = folder / "storm.spt", folder / "scene.json"
    for task in ["--part=1/2", "--part=2/2", "--merge=2"]:
        spt("build", WRF, *STORM, task, "-o", store)
    direct = exported(spt, folder, WRF, *STORM)
    stored = exported(spt, folder, store, "--channels=speed")
    np.testing.assert_array_equal(stored["speed"], direct["speed"])
    assert "QCLOUD" not in stored

    first = picture(spt, folder, WRF, *STORM, "--save-scene", scene)
    assert picture(spt, folder, WRF, "--scene", scene) == first
    assert picture(spt, folder, store, "--scene", scene) == picture(
        spt, folder, store, "--scene", scene, "--var=all"
    )


def check_vector(spt: Spt, folder: Path) -> None:
    grid, scene = WILD / "RectGrid2.vtk", folder / "scene.json"
    by_default = picture(spt, folder, grid, "--var=vectors", "--save-scene", scene)
    assert by_default == picture(spt, folder, grid, "--derive=length=mag(vectors)")
    assert by_default == picture(spt, folder, grid, "--scene", scene)
    assert by_default != picture(spt, folder, grid, "--var=vectors", "--channels=0,1,2")
    spt("export", grid, "--var=all", "-o", folder / "out.vtr")
    reader = vtkIOXML.vtkXMLRectilinearGridReader()
    reader.SetFileName(str(folder / "out.vtr"))
    reader.Update()
    arrays = reader.GetOutput().GetPointData()
    assert [arrays.GetArray(name).GetNumberOfComponents() for name in ("scalars", "vectors")] == [1, 3]


def checks(spt: Spt) -> Iterator[tuple[str, Callable[[Path], None]]]:
    plain = [
        check_wrf_expressions,
        check_calculus,
        check_wrf_heights,
        check_hybrid_height,
        check_cam,
        check_sigma,
        check_roms,
        check_parts_and_scenes,
        check_vector,
    ]
    for check in plain:
        yield check.__name__, partial(check, spt)
    for kind in ["sigma_coordinate", "s_coordinate", "s_coordinate_g1", "s_coordinate_g2"]:
        yield f"ocean_{kind}", partial(check_ocean, spt, f"ocean_{kind}")
    for ending in ["spt", "tvp"]:
        yield f"WRF in an .{ending}", partial(check_wrf_store, spt, ending)


def main() -> None:
    run_checks(checks(Spt(parser(__doc__).parse_args().spt)))


if __name__ == "__main__":
    main()
