"""Every Python sample in the README and docs runs, and the generated page is current."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
SAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def samples(page):
    return SAMPLE.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [p for p in PAGES if samples(p)], ids=lambda page: page.name)
def test_samples_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "sample"}
    for sample in samples(page):
        exec(compile(sample, page.name, "exec"), namespace)


def test_the_op_table_is_current():
    table = runpy.run_path(str(ROOT / "docs" / "tools" / "reference.py"))["op_table"]()
    written = (ROOT / "docs" / "ops.md").read_text(encoding="utf-8")
    assert written == table, "run python docs/tools/reference.py"
