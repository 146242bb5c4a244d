"""For every exercise: the solution passes, the blank does not, and a mistake gets its hint."""

import json
import re
from functools import cache

import nbformat
import pytest

from minigrad.course import NotAttempted, WrongAnswer, check
from minigrad.course.exercises.common import EXERCISES
from minigrad.course.lab import NOTEBOOKS
from minigrad.course.student_copy import student_copy
from tests.course.mistakes import MISTAKES

SHEETS = {path.name[len("sheet")]: path for path in sorted(NOTEBOOKS.glob("exercises/*.ipynb"))}

every_exercise = pytest.mark.parametrize("number", EXERCISES)
every_sheet = pytest.mark.parametrize("sheet", SHEETS)


@cache
def cells(sheet, blank=False):
    """The source of each cell that nbgrader knows, by its id."""
    text = SHEETS[sheet].read_text(encoding="utf-8")
    notebook = nbformat.reads(student_copy(text) if blank else text, as_version=4)
    return {
        c.metadata.nbgrader.grade_id: c.source for c in notebook.cells if "nbgrader" in c.metadata
    }


def solution(number):
    return cells(number[0])["answer-" + number.replace(".", "-")]


def hand_in(number, source):
    """Run an exercise's check on this answer, in a sheet whose other answers are right."""
    suffix, namespace = number.replace(".", "-"), {"__name__": "__main__"}
    for name, cell in cells(number[0]).items():
        if name == f"answer-{suffix}":
            exec(source, namespace)
        elif name == f"check-{suffix}":
            return exec(cell, namespace)
        elif not name.startswith("check") and "plt.show" not in cell:
            exec(cell, namespace)
    raise LookupError(f"Sheet {number[0]} has no check for {number}.")


def test_the_sheets_the_checks_and_the_mistakes_list_the_same_exercises():
    ids = [name for sheet in SHEETS for name in cells(sheet) if name.startswith("check")]
    assert [name[len("check-") :].replace("-", ".") for name in ids] == list(EXERCISES)
    assert list(MISTAKES) == list(EXERCISES)
    assert len(SHEETS) >= 6 and len(EXERCISES) >= 30


@every_exercise
def test_the_solution_passes_and_writes_nothing_to_stderr(number, capsys):
    hand_in(number, solution(number))
    out, err = capsys.readouterr()
    assert out.splitlines()[-1].startswith("Right: ") and not err


@every_exercise
@pytest.mark.parametrize("body", ["raise NotImplementedError()", "pass", "return ..."])
def test_a_blank_is_not_attempted(number, body):
    blank = cells(number[0], blank=True)["answer-" + number.replace(".", "-")]
    with pytest.raises(NotAttempted):
        hand_in(number, blank.replace("raise NotImplementedError()", body))


@pytest.mark.parametrize(
    "number, old, new, hint",
    [pytest.param(n, *m, id=f"{n}-{m[2]}") for n, mistakes in MISTAKES.items() for m in mistakes],
)
def test_a_typical_mistake_gets_its_hint(number, old, new, hint):
    assert old in solution(number)
    with pytest.raises(WrongAnswer, match=re.escape(hint)):
        hand_in(number, solution(number).replace(old, new))


@every_exercise
def test_the_cases_expose_every_hinted_mistake_and_a_copied_result(number):
    options = {k: v for k, v in EXERCISES[number].items() if k not in ("use", "forbid")}
    for message, mistake in options["hints"].items():
        if mistake and not isinstance(mistake, type):
            with pytest.raises(WrongAnswer, match=re.escape(message)):
                check(mistake, **options)
    for case in options["cases"]:
        printed = options["reference"](*case) if type(case) is tuple else options["reference"](case)
        with pytest.raises(WrongAnswer):
            check(lambda *args, printed=printed: printed, **options)


@every_sheet
def test_a_check_is_one_line_that_shows_nothing(sheet):
    for name, source in cells(sheet).items():
        if name.startswith("check"):
            assert re.fullmatch(r'mg\.course\.check_exercise\("\d\.\d"(, \w+)+\)', source)


@every_sheet
def test_the_student_copy_has_no_solutions_or_outputs(sheet):
    text = student_copy(SHEETS[sheet].read_text(encoding="utf-8"))
    notebook = nbformat.reads(text, as_version=4)
    nbformat.validate(notebook)
    assert "SOLUTION" not in text
    for cell in notebook.cells:
        assert not cell.get("outputs") and not cell.get("execution_count")
        if cell.metadata.get("nbgrader", {}).get("solution"):
            assert re.fullmatch(
                r"def .*:\n    # YOUR CODE HERE\n    raise NotImplementedError\(\)",
                cell.source,
            )


def copied(source, cell_type="code", **nbgrader):
    cell = {"cell_type": cell_type, "source": source, "metadata": {"nbgrader": nbgrader}}
    return "".join(json.loads(student_copy(json.dumps({"cells": [cell]})))["cells"][0]["source"])


def test_an_instructors_own_cells_are_blanked_as_nbgrader_would():
    stub = "# YOUR CODE HERE\nraise NotImplementedError()"
    region = "### BEGIN SOLUTION\nsecret\n### END SOLUTION"
    assert copied(f"a\n{region}\nb\n{region}", solution=True) == f"a\n{stub}\nb\n{stub}"
    assert copied("secret", solution=True) == stub
    assert copied("secret", "markdown", solution=True) == "YOUR ANSWER HERE"
    assert copied("a\n# BEGIN HIDDEN TESTS\nsecret\n# END HIDDEN TESTS\nb", grade=True) == "a\nb"
    with pytest.raises(ValueError, match="do not pair up"):
        copied("# BEGIN SOLUTION\nsecret", solution=True)


def test_a_gradient_may_leave_the_other_inputs_plain_numbers(capsys):
    hand_in(
        "2.5",
        "def gradient(f, xs):\n"
        "    at = lambda i: derivative(lambda v: f([*xs[:i], v, *xs[i + 1 :]]), xs[i])\n"
        "    return np.array([at(i) for i in range(len(xs))])",
    )
    assert "Right: gradient" in capsys.readouterr().out
