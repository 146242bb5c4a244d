"""Build the site with `sphinx-build -W docs docs/_build`."""

import shutil
import sys
from pathlib import Path

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS / "tools"))

from reference import api_page  # noqa: E402

project = "minigrad"
extensions = ["myst_nb"]
exclude_patterns = ["_build", "tools"]
default_role = "code"
html_theme = "furo"
html_title = "minigrad"
html_show_copyright = False
myst_enable_extensions = ["dollarmath", "amsmath"]
myst_heading_anchors = 3
nb_execution_mode = "off"  # the lessons are committed with their outputs, and tested by nbval
# A widget needs a running kernel, so the site shows its static picture.
nb_mime_priority_overrides = [("html", "application/vnd.jupyter.widget-view+json", None)]

shutil.rmtree(DOCS / "lessons", ignore_errors=True)
(DOCS / "lessons").mkdir()
for lesson in (DOCS.parent / "notebooks").glob("*.ipynb"):
    shutil.copy2(lesson, DOCS / "lessons")
(DOCS / "api.rst").write_text(api_page(), encoding="utf-8")
