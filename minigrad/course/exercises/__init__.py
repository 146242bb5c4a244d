"""The cases, references and hints of the course's exercises: a module for each sheet.

They are here and not in the sheets, where they would give the answers away.
"""

from __future__ import annotations

from typing import Any

from minigrad.course.checker import check
from minigrad.course.exercises import (  # noqa: F401  (importing a sheet lists its exercises)
    sheet1,
    sheet2,
    sheet3,
    sheet4,
    sheet5,
    sheet6,
    sheet7,
    sheet8,
    sheet9,
)
from minigrad.course.exercises.common import EXERCISES


def check_exercise(number: str, answer: Any, *given: Any) -> None:
    """`check` the answer to one of the course's exercises, such as "1.1".

    `given` are the sheet's own classes and functions, where the cases are made with those.

    >>> mg.course.check_exercise("1.1", lambda f, x, h: 0.0)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    minigrad.course.checker.WrongAnswer: Wrong: your answer fails 4 of 4 cases...
    """
    __tracebackhide__ = True  # for pytest
    if number not in EXERCISES:
        raise ValueError(f"There is no exercise {number!r}. They are {', '.join(EXERCISES)}.")
    options = dict(EXERCISES[number])
    if use := options.get("use"):
        options["use"] = lambda answer, *case: use(answer, *given, *case)
    check(answer, **options)
