"""Runs the code of the guide in the current folder, against whichever `spt_volume` is installed."""

import re
from pathlib import Path

import spt_volume as sv

ROOT = Path(__file__).parents[2]
GUIDE = ROOT / "docs/python-and-paraview.md"


def run_blocks(page, needs=""):
    """Runs the blocks of Python that are marked as needing `needs`, or those that are not marked."""
    blocks = re.findall(r"(?:<!-- needs: (\w+) -->\n)?```python\n(.*?)```", page.read_text(), re.DOTALL)
    names = {"sv": sv}
    for mark, code in blocks:
        if mark == needs:
            exec(code, names)  # noqa: S102
    return names


if __name__ == "__main__":
    run_blocks(GUIDE)
