"""Redraws the guide's figures from the scripts in examples/: `python docs/figures.py`."""

import runpy
from pathlib import Path

import matplotlib
from PIL import Image

DOCS = Path(__file__).parent
SCRIPTS = ["polynomial", "shrinkage", "buildings", "units_and_leaks", "implicit_ridge", "choosing"]

matplotlib.use("agg")
for name in SCRIPTS:
    target = DOCS / "images" / f"{name}.png"
    runpy.run_path(str(DOCS.parent / "examples" / f"{name}.py"))["figure"].savefig(target, dpi=90)
    Image.open(target).convert("RGB").quantize(128).save(target, optimize=True)
