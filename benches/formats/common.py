"""What the checks of file formats share: running `spt`, and reporting."""

import argparse
import json
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from vtkmodules.util import numpy_support

Array = NDArray[Any]
# Its functions have no annotations.
vtk_arrays: Any = numpy_support
ROOT = Path(__file__).resolve().parents[2]


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--spt", type=Path, default=ROOT / "target/release/spt", help="the binary to run")
    return arguments


class Spt:
    """The `spt` command."""

    def __init__(self, binary: Path) -> None:
        self.binary = binary.resolve()

    def run(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        command = [str(self.binary), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def __call__(self, *arguments: object) -> str:
        done = self.run(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def info(self, *arguments: object) -> Any:
        return json.loads(self("info", "--json", *arguments))


def samples(shape: tuple[int, ...], dtype: str) -> Array:
    """Seeded noise that uses most of the range of its type."""
    generator = np.random.default_rng(len(shape))
    kind = np.dtype(dtype)
    if kind.kind == "f":
        return generator.normal(0, 100, shape).astype(kind)
    limits = np.iinfo(kind)
    return generator.integers(limits.min, limits.max, shape, kind.newbyteorder("=")).astype(kind)


def run_checks(checks: Iterable[tuple[str, Callable[[Path], None]]]) -> None:
    """Runs each check in an empty folder, and exits with 1 if any failed."""
    passed, failed = 0, 0
    for name, check in checks:
        with tempfile.TemporaryDirectory() as folder:
            try:
                check(Path(folder))
                passed += 1
            except Exception:  # noqa: BLE001
                print(f"FAILED {name}\n{traceback.format_exc(limit=-3)}")
                failed += 1
    print(f"{passed} passed, {failed} failed")
    sys.exit(failed > 0 or passed == 0)
