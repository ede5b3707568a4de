import re
import runpy
from pathlib import Path

import nbformat
import pytest

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "notebooks" / "execute.py"))
each_notebook = pytest.mark.parametrize("path", TOOL["NOTEBOOKS"], ids=lambda path: path.stem)


def images(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    return sum("image/png" in output.get("data", {}) for output in outputs)


@each_notebook
def test_it_runs_at_a_small_size_and_draws_what_was_saved(path):
    fresh, _ = TOOL["execute"](path, "small")
    assert images(fresh) == images(nbformat.read(path, as_version=4)) > 0


@each_notebook
def test_it_is_saved_whole_small_and_without_this_machines_paths(path):
    code = [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert path.stat().st_size < 400_000
    text = re.sub(r'"image/png": ".*"', "", path.read_text(encoding="utf-8"))
    assert not re.search(r"/(tmp|home|root|Users|var|work)/|site-packages", text)


def test_a_false_claim_is_reported(tmp_path):
    prose = nbformat.v4.new_markdown_cell("It is two.", metadata={"claims": ["answer > 0", "answer == 2"]})
    nbformat.write(
        nbformat.v4.new_notebook(cells=[prose, nbformat.v4.new_code_cell("answer = 1")]), tmp_path / "n.ipynb"
    )
    assert TOOL["execute"](tmp_path / "n.ipynb", "full")[1] == ["answer == 2"]
