"""The committed notebooks are executed, small and the same wherever they were run.

To mend a failure here, run `python -m tests.notebooks.refresh FILE`.
"""

import re

import nbformat
import pytest

from tests.notebooks import refresh

LARGEST = 400_000  # bytes
PATH_OR_ADDRESS = re.compile(r"/(tmp|home|Users)/|site-packages|[A-Z]:\\Users| at 0x[0-9a-fA-F]+")

every_notebook = pytest.mark.parametrize(
    "path", refresh.committed_notebooks(), ids=lambda path: path.stem
)


def code_cells(path):
    return [cell for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code"]


@every_notebook
def test_it_is_small_and_valid(path):
    assert path.stat().st_size < LARGEST
    nbformat.validate(nbformat.read(path, as_version=4))


@every_notebook
def test_every_cell_ran_once_and_in_order(path):
    # nbval passes over the outputs of a cell that was never executed.
    counts = [cell.execution_count for cell in code_cells(path)]
    assert counts and counts == list(range(1, len(counts) + 1))


@every_notebook
def test_outputs_hold_no_errors_warnings_paths_or_addresses(path):
    for cell in code_cells(path):
        for output in cell.outputs:
            assert output.output_type != "error", cell.source
            assert output.get("name") != "stderr", cell.source
            text = output.get("text") or output.get("data", {}).get("text/plain", "")
            assert not PATH_OR_ADDRESS.search(text), cell.source


@every_notebook
def test_it_holds_no_widget_state_timings_or_foreign_kernel(path):
    notebook = nbformat.read(path, as_version=4)
    assert notebook.metadata == refresh.METADATA
    for cell in notebook.cells:
        assert set(cell.metadata) <= refresh.KEPT_CELL_METADATA
        for output in cell.get("outputs", []):
            assert refresh.WIDGET_VIEW not in output.get("data", {})


def test_refreshing_twice_gives_the_same_file(tmp_path):
    sources = ["import ipywidgets\nipywidgets.IntSlider()", "print(6 * 7)", "print(6 * 7)"]
    path, texts = tmp_path / "a lesson.ipynb", []
    for _ in range(2):
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), path)
        refresh.refresh(path)
        texts.append(path.read_text(encoding="utf-8"))
    assert texts[0] == texts[1]
    assert code_cells(path)[2].outputs[0].text == "42\n"
    test_every_cell_ran_once_and_in_order(path)
    test_it_holds_no_widget_state_timings_or_foreign_kernel(path)
