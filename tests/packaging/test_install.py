"""Installed from a wheel or a git URL, minigrad works outside the checkout. Run by .ci/run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def python(*args, **options):
    done = subprocess.run(
        [sys.executable, *map(str, args)], capture_output=True, encoding="utf-8", **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("minigrad_kit-*.whl"))


@pytest.mark.parametrize("source", [wheel, lambda _: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"])
def test_installed_copy_checks_ops_and_runs_the_tour(source, tmp_path):
    site, elsewhere = tmp_path / "site", tmp_path / "my work"
    elsewhere.mkdir()
    python("-m", "pip", "install", "--no-deps", "--target", site, source(tmp_path))
    there = {"cwd": elsewhere, "env": os.environ | {"PYTHONPATH": str(site)}}

    assert str(site) in python("-c", "import minigrad; print(minigrad.__file__)", **there)
    assert (site / "minigrad" / "py.typed").exists()
    assert "matmul" in python(
        "-m", "minigrad", "check", "tanh", "matmul", "--plot", "error.png", **there
    )
    assert (elsewhere / "error.png").read_bytes().startswith(b"\x89PNG")
    python("-m", "minigrad", "lab", "course", "--copy-only", **there)
    python("-m", "pytest", "--nbval", "--nbval-current-env", "course/01_tour.ipynb", **there)
