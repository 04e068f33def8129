"""Redraws the manual's figures from the scripts in examples/: `python docs/figures.py`."""

import runpy
from pathlib import Path

import matplotlib
from PIL import Image

DOCS = Path(__file__).parent
GUIDE = ["polynomial", "shrinkage", "buildings", "units_and_leaks", "implicit_ridge", "choosing"]


def draw(script: str, image: str, dpi: int) -> None:
    target = DOCS / "images" / f"{image}.png"
    figure = runpy.run_path(str(DOCS.parent / "examples" / f"{script}.py"))["figure"]
    figure.savefig(target, dpi=dpi)
    Image.open(target).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(target)


matplotlib.use("agg")
draw("plot_path", "path", dpi=150)
for name in GUIDE:
    draw(name, name, dpi=90)
