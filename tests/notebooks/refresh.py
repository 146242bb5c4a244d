"""Run notebooks again, in place, and tidy them for committing.

python -m tests.notebooks.refresh [FILE ...]
"""

import argparse
import hashlib
import os
import tempfile
from collections import Counter
from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parents[2]
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
# What an author writes. The rest (timings, folding, trust) is left behind by a run or an editor.
KEPT_CELL_METADATA = {"tags", "nbgrader", "mystnb"}
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def committed_notebooks():
    found = (ROOT / "notebooks").rglob("*.ipynb")
    return sorted(path for path in found if ".ipynb_checkpoints" not in path.parts)


def execute(notebook, folder, **options):
    """Run every cell in `folder`, with this interpreter and this checkout's minigrad."""
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager
    from nbclient import NotebookClient

    # With no folders to search, "python3" can only be this interpreter's own ipykernel.
    kernels = KernelSpecManager(kernel_dirs=[])
    client = NotebookClient(
        notebook,
        km=AsyncKernelManager(kernel_name="python3", kernel_spec_manager=kernels),
        timeout=600,
        coalesce_streams=True,
        store_widget_state=False,
        **options,
    )
    with tempfile.TemporaryDirectory() as empty_profile:
        env = {**os.environ, "PYTHONPATH": str(ROOT), "IPYTHONDIR": empty_profile}
        env.pop("MPLBACKEND", None)
        client.execute(cwd=str(folder), env=env, cleanup_kc=True)


def tidy(notebook):
    """Remove whatever would differ between two runs of the same notebook."""
    notebook.metadata = nbformat.from_dict(METADATA)
    notebook.nbformat_minor = 5
    seen = Counter()
    for cell in notebook.cells:
        seen[cell.source] += 1
        cell.id = hashlib.sha256(f"{seen[cell.source]} {cell.source}".encode()).hexdigest()[:8]
        cell.metadata = {k: v for k, v in cell.metadata.items() if k in KEPT_CELL_METADATA}
        for output in cell.get("outputs", []):
            # A view names a widget that died with its kernel, and would show as an error.
            output.get("data", {}).pop(WIDGET_VIEW, None)


def refresh(path):
    notebook = nbformat.read(path, as_version=4)
    execute(notebook, path.resolve().parent)
    tidy(notebook)
    nbformat.validate(notebook)
    path.write_text(nbformat.writes(notebook) + "\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run notebooks again, in place.")
    parser.add_argument("files", nargs="*", type=Path, help="default: all in notebooks/")
    for path in parser.parse_args().files or committed_notebooks():
        refresh(path)
        print(f"{path.name}: {path.stat().st_size // 1000} KB", flush=True)
