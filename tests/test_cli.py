import subprocess
import sys

import pytest

import minigrad as mg
from minigrad.checking.ops import find_ops
from minigrad.cli import main


def test_check_prints_the_table_and_saves_the_plot(tmp_path):
    picture = tmp_path / "error plot.png"
    command = [sys.executable, "-m", "minigrad", "check", "tanh", "floor", "--plot", picture]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    rows = {line.split()[0]: line.split() for line in result.stdout.splitlines() if line}
    assert rows["tanh"][-1] == "ok" and max(map(float, rows["tanh"][2:-1])) < 1e-9
    assert rows["floor"][-2:] == ["no", "gradient"]
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_wrong_rule_exits_1(capsys):
    assert main(["check", "nn.relu"]) == 0
    with mg.override_gradient(mg.sin, lambda g, y, x: -g * mg.cos(x)):
        assert main(["check", "sin"]) == 1
    assert "The rule of 'sin' has the wrong sign" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("argv", "words"),
    [
        ([], "COMMAND"),
        (["check", "tnah"], "Did you mean tanh"),
        (["check", "sin", "--plot", "plot.txt"], ".png"),
        (["check", "sin", "--plot", "missing/plot.png"], "no folder"),
        (["check", "floor", "--plot", "plot.png"], "none of these ops has a gradient"),
    ],
)
def test_bad_input(argv, words, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as caught:
        main(argv)
    assert caught.value.code == 2 and words in capsys.readouterr().err


def test_families_and_the_default_cover_every_op():
    built_in = {name for name, op in mg.registry().items() if op.family != "user"}
    assert {op.name for op in find_ops([])} == built_in
    assert {op.family for op in find_ops(["linalg", "solve"])} == {"linalg"}
