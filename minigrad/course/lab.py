"""`minigrad lab`: copy the course to a folder of the student's own, and open it."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from minigrad.course.student_copy import student_copy

DEFAULT_FOLDER = "minigrad-course"

_PACKAGED = Path(__file__).resolve().parent / "notebooks"  # where a wheel has them
_CHECKOUT = Path(__file__).resolve().parents[2]
NOTEBOOKS = _PACKAGED if _PACKAGED.is_dir() else _CHECKOUT / "notebooks"


def course_files(solutions: bool = False) -> Iterator[tuple[Path, bytes]]:
    """Each file of a student's folder: its place there, and its contents."""
    lessons = sorted(NOTEBOOKS.glob("*.ipynb"))
    sheets = sorted(NOTEBOOKS.glob("exercises/*.ipynb"))
    if not lessons + sheets:
        raise FileNotFoundError(f"There are no notebooks in {NOTEBOOKS}. Install minigrad again.")
    for lesson in lessons:
        yield Path(lesson.name), lesson.read_bytes()
    for sheet in sheets:
        blank = student_copy(sheet.read_text(encoding="utf-8"))
        yield Path("exercises", sheet.name), blank.encode("utf-8")
    for sheet in sheets if solutions else ():
        yield Path("solutions", sheet.name), sheet.read_bytes()


def copy_course(folder: Path, solutions: bool = False) -> tuple[list[Path], list[Path]]:
    """Copy what `folder` lacks. Returns the files written, and those skipped as already there."""
    if folder.resolve().is_relative_to(NOTEBOOKS):
        raise ValueError(f"{folder} is where the course is copied from. Choose another folder.")
    files = dict(course_files(solutions))
    for place in {parent for name in files for parent in (folder / name).parents}:
        if place.is_file():
            raise NotADirectoryError(f"{place} is a file, not a folder. Choose another folder.")
    written, skipped = [], []
    for name, contents in files.items():
        if os.path.lexists(folder / name):
            skipped.append(name)
        else:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with open(folder / name, "xb") as file:  # "x" cannot overwrite
                file.write(contents)
            written.append(name)
    return written, skipped


def open_lab(folder: Path) -> None:
    """Run JupyterLab on the folder, in this process and so with this interpreter."""
    from jupyterlab.labapp import LabApp

    if NOTEBOOKS != _PACKAGED:  # a checkout need not be installed, but kernels must find it
        paths = [str(_CHECKOUT), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    LabApp.launch_instance(argv=[str(folder.resolve())])


def lab(
    folder: str | Path = DEFAULT_FOLDER, copy_only: bool = False, solutions: bool = False
) -> int:
    """Do what the command does, and return its exit status."""
    folder = Path(folder).expanduser()
    try:
        written, skipped = copy_course(folder, solutions)
    except (OSError, ValueError) as error:
        print(f"Cannot copy the course: {error}", file=sys.stderr)
        return 1
    print(f"Copied {len(written)} notebook{'s' * (len(written) != 1)} to {folder.resolve()}")
    if skipped:
        print(f"Skipped {len(skipped)} already there (for a fresh copy, rename yours first):")
        print(*[f"  {name}" for name in skipped], sep="\n")
    if copy_only:
        return 0
    if importlib.util.find_spec("jupyterlab") is None:
        print(
            "JupyterLab is not installed. In minigrad's source folder, run\n"
            '  python -m pip install ".[lab]"\n'
            "(or name its wheel or git URL in place of the dot), or open the notebooks in "
            "another editor.",
            file=sys.stderr,
        )
        return 1
    sys.stdout.flush()
    open_lab(folder)
    return 0
