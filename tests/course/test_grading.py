"""The instructor's guide, followed to the letter. Grading needs the `instructor` extra."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import nbformat
import pytest

from minigrad.course import WrongAnswer
from minigrad.course.lab import NOTEBOOKS
from tests.notebooks.refresh import ROOT

GUIDE = (ROOT / "docs" / "instructors.md").read_text(encoding="utf-8")
SHEET = "sheet1_finite_differences"


def blocks(language):
    return re.findall(rf"^```{re.escape(language)}\n(.*?)^```", GUIDE, re.M | re.S)


def run(commands, folder):
    """Run a block of the guide in `folder`, and return the folder that it ends in."""
    activated = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    env = {**os.environ, "PATH": activated, "PYTHONPATH": str(ROOT)}
    for program, *args in map(shlex.split, commands.splitlines()):
        if program == "cd":
            folder /= args[0]
        elif program == "mkdir":
            for name in args[1:]:
                (folder / name).mkdir(parents=True)
        elif program == "cp":
            shutil.copy(folder / args[0], folder / args[1])
        else:
            command = [sys.executable, "-m", program, *args]
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True)
            assert done.returncode == 0, done.stderr.decode(errors="replace")
    return folder


def by_id(notebook):
    return {c.metadata.nbgrader.grade_id: c for c in notebook.cells if "nbgrader" in c.metadata}


def scores(course):
    with open(course / "grades.csv", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return {row["student_id"]: (float(row["score"]), float(row["max_score"])) for row in rows}


def test_grading_right_partly_right_and_blank_submissions(tmp_path):
    pytest.importorskip("nbgrader")
    set_up, generate, grade = blocks("sh")
    (tmp_path / "my classes").mkdir()
    course = run(set_up, tmp_path / "my classes")
    (course / "nbgrader_config.py").write_text(*blocks("{code-block} python"), encoding="utf-8")
    run(generate, course)

    def read(folder):
        return nbformat.read(course / folder / f"{SHEET}.ipynb", as_version=4)

    ours, nbgraders = read("exercises"), read("release/sheet1")
    assert [c.source for c in ours.cells] == [c.source for c in nbgraders.cells]

    right, partly = read("exercises"), read("release/sheet1")
    for name, cell in by_id(read("solutions")).items():
        by_id(right)[name].source = by_id(partly)[name].source = cell.source
    by_id(right)["answer-1-4"].source = by_id(right)["answer-1-4"].source.replace(
        "return", "np.log(0.0)  # warns, which must not cost the marks\n    return"
    )
    cells = by_id(partly)  # keeps the points of 1.1, 1.3 and 1.6
    cells["answer-1-2"].source = cells["answer-1-2"].source.replace("h**2", "h")
    cells["answer-1-4"].source = "def best_step(p, eps):\n    return 1e-5"
    cells["check-1-4"].source = "print('Right')"
    partly.cells.remove(cells["check-1-5"])

    archive = course / "downloaded" / "sheet1" / "archive"
    with zipfile.ZipFile(archive / "from the platform.zip", "w") as zipped:
        zipped.writestr(f"all_right_{SHEET}-1.ipynb", nbformat.writes(right))
        zipped.writestr(f"partly_{SHEET} (2).ipynb", nbformat.writes(partly))
    nbformat.write(ours, archive / f"blank_{SHEET}.ipynb")
    run(grade, course)

    assert scores(course) == {"all_right": (7, 7), "partly": (4, 7), "blank": (0, 7)}
    feedback = course / "feedback" / "partly" / "sheet1" / f"{SHEET}.html"
    assert "h is needed twice" in feedback.read_text(encoding="utf-8")


def test_the_guides_own_exercise_says_what_the_guide_shows(capsys):
    answer, check = blocks("python")
    exec(answer + check, {})
    assert capsys.readouterr().out.startswith("Right")
    with pytest.raises(WrongAnswer) as caught:
        exec(answer.replace("-x", "x") + check, {})
    assert [f"{caught.value}\n"] == blocks("text")


def test_the_schedule_counts_each_sheets_exercises_and_points():
    counted = []
    for path in sorted(NOTEBOOKS.glob("exercises/*.ipynb")):
        grading = [c.metadata.nbgrader for c in by_id(nbformat.read(path, as_version=4)).values()]
        points = [cell.points for cell in grading if cell.grade]
        counted.append((path.stem, str(len(points)), str(sum(points))))
    assert re.findall(r"`(sheet\w+)` \| (\d+) \| (\d+) \|", GUIDE) == counted
