"""`minigrad lab`: copying the course, and never a student's work over."""

import os
import sys
from types import SimpleNamespace

import pytest

from minigrad.cli import main
from minigrad.course import lab as module
from minigrad.course.lab import DEFAULT_FOLDER, NOTEBOOKS, lab
from tests.notebooks.refresh import ROOT, committed_notebooks

SHEET = "exercises/sheet1_finite_differences.ipynb"


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_it_copies_the_lessons_and_blank_sheets_to_a_new_folder(tmp_path, capsys):
    folder = tmp_path / "my courses" / "Einführung 1"
    assert lab(folder, copy_only=True) == 0
    copied, originals = contents(folder), contents(NOTEBOOKS)
    assert set(copied) == {path.relative_to(NOTEBOOKS).as_posix() for path in committed_notebooks()}
    for name, data in copied.items():
        is_sheet = name.startswith("exercises/")
        assert b"SOLUTION" not in data and (data != originals[name]) == is_sheet
    assert capsys.readouterr().out == f"Copied {len(copied)} notebooks to {folder.resolve()}\n"


@pytest.mark.parametrize("solutions", [False, True])
def test_it_never_overwrites_and_says_what_it_skipped(tmp_path, capsys, solutions):
    lab(tmp_path, copy_only=True, solutions=True)
    fresh = (tmp_path / SHEET).read_bytes()
    for name in contents(tmp_path):
        (tmp_path / name).write_bytes(b"my work")
    (tmp_path / SHEET).unlink()
    before = contents(tmp_path)
    capsys.readouterr()

    assert lab(tmp_path, copy_only=True, solutions=solutions) == 0
    assert contents(tmp_path) == before | {SHEET: fresh}
    out = capsys.readouterr().out.replace(os.sep, "/")
    assert "Copied 1 notebook to" in out and SHEET not in out
    assert all(name in out for name in before if solutions or not name.startswith("solutions"))


def test_solutions_go_to_a_folder_of_their_own(tmp_path):
    lab(tmp_path, copy_only=True, solutions=True)
    solved = {name for name, data in contents(tmp_path).items() if b"BEGIN SOLUTION" in data}
    assert solved == {f"solutions/{path.name}" for path in NOTEBOOKS.glob("exercises/*.ipynb")}


@pytest.mark.parametrize("file, folder", [("a", "a"), ("a", "a/b"), ("exercises", ".")])
def test_a_file_in_the_way_is_reported_and_kept(tmp_path, capsys, file, folder):
    (tmp_path / file).write_bytes(b"mine")
    assert lab(tmp_path / folder) == 1
    assert f"{tmp_path / file} is a file" in capsys.readouterr().err
    assert contents(tmp_path) == {file: b"mine"}


@pytest.mark.parametrize("folder", [NOTEBOOKS, NOTEBOOKS / "exercises"])
def test_it_refuses_the_folder_that_it_copies_from(folder, capsys):
    assert lab(folder) == 1
    assert "copied from" in capsys.readouterr().err


def test_without_jupyterlab_it_copies_and_names_the_install_line(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    monkeypatch.chdir(tmp_path)
    assert lab() == 1
    assert 'pip install ".[lab]"' in capsys.readouterr().err
    assert (tmp_path / DEFAULT_FOLDER / SHEET).exists()


def test_it_opens_jupyterlab_on_the_folder(tmp_path, monkeypatch):
    labapp = pytest.importorskip("jupyterlab.labapp")
    launches = []
    stand_in = SimpleNamespace(launch_instance=lambda argv: launches.append(argv))
    monkeypatch.setattr(labapp, "LabApp", stand_in)
    monkeypatch.setenv("PYTHONPATH", "theirs")
    monkeypatch.chdir(tmp_path)
    assert lab("-my work") == 0
    assert launches == [[str(tmp_path.resolve() / "-my work")]]
    assert os.environ["PYTHONPATH"].split(os.pathsep) == [str(ROOT), "theirs"]


def test_a_broken_install_is_reported(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(module, "NOTEBOOKS", tmp_path / "gone")
    assert lab(tmp_path / "course") == 1
    assert "no notebooks" in capsys.readouterr().err


def test_the_command_passes_on_its_flags(tmp_path):
    assert main(["lab", str(tmp_path / "a b"), "--copy-only", "--solutions"]) == 0
    assert (tmp_path / "a b" / SHEET.replace("exercises", "solutions")).exists()
