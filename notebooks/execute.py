"""Runs notebooks at full size and saves them with their outputs: `python notebooks/execute.py [NOTEBOOK ...]`.

A text cell may list `claims` in its metadata: Python expressions that say what its prose says. They are evaluated
after the last cell, and may call `mean` and `gap` below. A false one is reported, so that the prose can be mended.
"""

import base64
import io
import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

NOTEBOOKS = sorted(Path(__file__).parent.glob("*.ipynb"))
JUDGE = """
def mean(study, label, metric=None, agents=None):
    return next(row.mean for row in study.rows_of(metric) if row.label == label and agents in (None, row.agents))

def gap(study, label, baseline=None, metric=None, agents=None):
    gaps = study.differences_of(metric, baseline)
    return next(each.verdict for each in gaps if each.label == label and agents in (None, each.agents))

for claim in {!r}:
    if not eval(claim):
        print(claim)
"""


def execute(path, size):
    """The notebook with fresh outputs, and those of its claims that are false. A small run checks no claim."""
    notebook = nbformat.read(path, as_version=4)
    claims = [claim for cell in notebook.cells for claim in cell.metadata.get("claims", ()) if size == "full"]
    notebook.cells.append(nbformat.v4.new_code_cell(JUDGE.format(claims)))
    with tempfile.TemporaryDirectory() as folder:
        client = NotebookClient(notebook, timeout=None, record_timing=False, coalesce_streams=True)
        client.execute(cwd=folder, env=os.environ | {"COORDSIM_NOTEBOOKS": size})
    false = "".join(output.text for output in notebook.cells.pop().outputs if output.name == "stdout").splitlines()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            # Progress bars go to standard error.
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    return notebook, false


def shrink_images(notebook):
    """A figure has few colours, so a palette makes it a third of the size."""
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        if png := output.get("data", {}).get("image/png"):
            image, file = Image.open(io.BytesIO(base64.b64decode(png))).convert("RGB"), io.BytesIO()
            image.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(file, "png", optimize=True)
            output.data["image/png"] = base64.b64encode(file.getvalue()).decode()


if __name__ == "__main__":
    mend = []
    for path in [*map(Path, sys.argv[1:])] or NOTEBOOKS:
        notebook, false = execute(path, "full")
        shrink_images(notebook)
        nbformat.write(notebook, path)
        print(f"{path.name}: saved, {path.stat().st_size // 1000} KB", flush=True)
        mend += [f"{path.name}: the prose claims this, which is now false: {claim}" for claim in false]
    sys.exit("\n".join(mend) or 0)
