"""The course: exercise checks, and copying the notebooks."""

from minigrad.course.checker import CheckFailed, NotAttempted, WrongAnswer, check
from minigrad.course.exercises import check_exercise
from minigrad.course.shortcuts import DIFFERENTIATORS

__all__ = [
    "DIFFERENTIATORS",
    "CheckFailed",
    "NotAttempted",
    "WrongAnswer",
    "check",
    "check_exercise",
]
