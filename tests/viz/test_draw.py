import itertools
import os
import subprocess
import sys
import time
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import minigrad as mg


def texts(drawing):
    return [e.text for e in ElementTree.fromstring(drawing._repr_svg_()).findall(".//{*}text")]


def small_tape():
    x = mg.tensor([1.0, 2.0])
    with mg.Tape(x) as tape:
        with mg.name_scope("inner"):
            h = x * x
        y = mg.sum(h * np.array([3.0, 4.0]))
    return tape, x, h, y


def network(layers, scoped):
    def loss(ws, x):
        for i, w in enumerate(ws):
            with mg.name_scope(f"layer{i}" if scoped else ""):
                x = mg.tanh(x @ w)
        return mg.sum(x)

    return mg.to_graph(mg.grad(loss), [np.eye(2)] * layers, np.ones((3, 2)))


def test_a_tape_shows_values_shapes_gradients_and_scopes():
    tape, x, h, _ = small_tape()
    drawing = mg.viz.draw(tape, names={"p": {"x": x}})
    shown = "|".join(texts(drawing))
    assert "p['x']|float64[2]|value [1, 2]|grad [6, 16]" in shown
    assert "v1 = multiply(p['x'], p['x'])|float64[2]|value [1, 4]|grad [3, 4]" in shown
    assert "constant|float64[2]|value [3, 4]|v2" in shown
    assert "value 19|grad 1" in shown and shown.startswith("inner|")
    assert repr(drawing) == "<drawing of a tape of 3 ops>" and not drawing.notes
    assert "grad [2, 40]" in texts(mg.viz.draw(tape, h, cotangent=np.array([1.0, 10.0])))
    assert not any("grad" in text for text in texts(mg.viz.draw(tape, gradients=False)))


def test_it_says_when_gradients_are_missing_or_not_of_the_last_step():
    ruleless = mg.define_op("ruleless", lambda x: x + 1)
    x = mg.tensor([1.0, 2.0])
    with mg.Tape(x) as tape:
        x / mg.sum(x)
        assert mg.viz.draw(tape).notes == ("The gradients are of v1, the last scalar.",)
        assert len(tape.nodes) == 2  # the drawing's own sweep was not recorded
        y = mg.sum(ruleless(x))
    assert "'ruleless'" in mg.viz.draw(tape).notes[0]
    with pytest.raises(mg.GradientError, match="ruleless"):
        mg.viz.draw(tape, y)
    for empty in (mg.Tape(), mg.Graph()):
        assert texts(mg.viz.draw(empty)) == ["Nothing has been recorded."]


def test_a_graph_sets_its_gradient_apart_and_shows_values_when_fed():
    with mg.Graph() as graph:
        x = mg.placeholder(("batch",), name="x")
        mg.gradients(mg.sum(mg.sin(x)), x)
    drawing = mg.viz.draw(graph)
    assert {"gradients", "sin(x)", "float64[batch], rule of sin"} <= set(texts(drawing))
    frame, *boxes = drawing.scene.rects
    inside = [
        frame.x < b.x < frame.x + frame.width and frame.y < b.y < frame.y + frame.height
        for b in boxes
    ]
    assert inside == [b.stroke == mg.viz.PALETTE["red"] for b in boxes]
    assert inside.count(False) == 3  # x, sin and sum
    assert "value [1, 1]" in texts(mg.viz.draw(graph, feeds={"x": np.zeros(2)}))


@pytest.mark.parametrize("direction", ["down", "right"])
def test_boxes_do_not_overlap_and_arrows_join_them(direction):
    graph = network(2, scoped=True).optimize()
    scene = mg.viz.draw(graph, direction=direction).scene
    boxes = [r for r in scene.rects if r.stroke != "#c8c8c8"]  # not the scopes' frames
    for a, b in itertools.combinations(boxes, 2):
        apart_x = a.x + a.width <= b.x or b.x + b.width <= a.x
        assert apart_x or a.y + a.height <= b.y or b.y + b.height <= a.y
    assert len(scene.arrows) >= len(boxes) - 1
    for end in [arrow.points[i] for arrow in scene.arrows for i in (0, -1)]:
        assert any(
            -3 <= end.real - b.x <= b.width + 3 and -3 <= end.imag - b.y <= b.height + 3
            for b in boxes
        )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["<script>&amp;\"'", "a\\n\\N{b}|<c>", "$\\frac$ 重み", "x\0\n\ud800"]
)
def test_names_stay_text(name):
    with mg.Graph() as graph, mg.name_scope(name):
        mg.sin(mg.placeholder((), name=name))
    drawing = mg.viz.draw(graph)
    spelled = name if name.isprintable() else "x\\x00\\n\\ud800"
    assert texts(drawing).count(spelled) == 2
    tags = {e.tag.split("}")[1] for e in ElementTree.fromstring(drawing.svg()).iter()}
    assert tags == {"svg", "rect", "path", "text"}
    assert drawing.png().startswith(b"\x89PNG")


def test_folding():
    graph = network(2, scoped=True)
    shown = texts(mg.viz.draw(graph, fold=["layer0", "gradients"]))
    assert {"layer0/", "2 ops", "gradients/", "layer1"} <= set(shown)
    drawing = mg.viz.draw(network(12, scoped=True))
    assert drawing.notes[0].endswith("scopes are folded.")
    assert texts(drawing).count("layer7/") == 2  # the layer and its gradient
    assert len(mg.viz.draw(graph, most=3).scene.rects) <= 4


@pytest.mark.parametrize("scoped", [False, True])
def test_a_deep_gradient_graph_is_cut_quickly_and_every_op_is_counted(scoped):
    graph = network(300, scoped)
    mg.viz.draw(mg.Graph())
    start = time.process_time()
    drawing = mg.viz.draw(graph)
    outputs = drawing._repr_svg_(), drawing._repr_png_()
    assert time.process_time() - start < 2
    assert max(map(len, outputs)) < 150_000
    shown = texts(drawing)
    assert "ops are not shown" in shown[0]
    in_groups = sum(int(t[:-4].replace(",", "")) for t in shown if t.endswith(" ops"))
    alone = sum(t.endswith(")") or t.endswith("…") for t in shown)
    assert in_groups + alone == sum(n.label not in ("placeholder", "identity") for n in graph.nodes)


def test_saving(tmp_path):
    drawing = mg.viz.draw(small_tape()[0])
    drawing.save(tmp_path / "tape.svg")
    drawing.save(str(tmp_path / "tape.PNG"))
    assert (tmp_path / "tape.svg").read_text(encoding="utf-8") == drawing.svg()
    with Image.open(tmp_path / "tape.PNG") as image:
        assert image.size == (2 * drawing.scene.width, 2 * drawing.scene.height)
        assert image.convert("L").getextrema()[0] < 80
    with pytest.raises(ValueError, match=r"\.svg or \.png"):
        drawing.save(tmp_path / "tape.pdf")


def test_mistakes_are_named():
    tape, x, *_ = small_tape()
    for error, message, args, options in [
        (TypeError, "mg.to_graph", [mg.sin], {}),
        (TypeError, "feeds are for a graph", [tape], {"feeds": {}}),
        (TypeError, "mg.gradients", [mg.Graph(), x], {}),
        (TypeError, "strings to tensors", [tape], {"names": {x: "x"}}),
        (ValueError, "no scope 'outer'.*inner", [tape], {"fold": "outer"}),
        (ValueError, "'down' or 'right'", [tape], {"direction": "LR"}),
        (ValueError, "at least 3", [tape], {"most": 0}),
    ]:
        with pytest.raises(error, match=message):
            mg.viz.draw(*args, **options)


def test_a_new_process_with_no_fonts_and_no_path_draws_the_same_and_prints_nothing(tmp_path):
    script = (
        "import sys, minigrad as mg\n"
        "assert not {'matplotlib', 'ipywidgets', 'pygraphviz'} & sys.modules.keys()\n"
        "def f(x):\n"
        "    with mg.name_scope('scope'):\n"
        "        return x * mg.sin(x)\n"
    )
    drawing = "mg.viz.draw(mg.to_graph(mg.grad(f), 1.0)).svg()"
    (tmp_path / "fonts.conf").write_text("<fontconfig/>", encoding="utf-8")
    environment = os.environ | {"PATH": "", "FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    command = [sys.executable, "-c", f"{script}print({drawing}, end='')"]
    result = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    namespace = {"mg": mg}
    exec(script[script.index("def f") :], namespace)
    assert (result.stderr, result.stdout) == ("", eval(drawing, namespace))
