import base64
import itertools
import math
from types import SimpleNamespace

import ipywidgets
import numpy as np
import pytest

import minigrad as mg
from minigrad.viz import gallery, live, widget

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")


def ends(control):
    if isinstance(control, ipywidgets.FloatLogSlider):
        return [10.0**control.min, 10.0**control.max]
    return [control.min, control.max]


def corners(shown, **fixed):
    """The frames with every slider at each of its ends."""
    sliders = {name: c for name, c in shown.controls.items() if hasattr(c, "min")}
    for values in itertools.product(*map(ends, sliders.values())):
        yield shown.frame(**shown.settings | fixed | dict(zip(sliders, values, strict=True)))


def every_step(shown):
    return [shown.frame(step=i) for i in range(shown.controls["step"].max + 1)]


def bowl(x):
    return x[0] ** 2 + 5 * x[1] ** 2


def test_the_stepper_adds_up_a_fan_out():
    frames = every_step(mg.viz.stepper(lambda x, k: x * k + mg.sin(x), 0, 3.0))
    phases = [frame.data["phase"] for frame in frames]
    assert phases == ["start", *["forward"] * 3, "seed", *["backward"] * 3]
    assert [frame.data["gradients"].get("x") for frame in frames[-4:]] == [None, None, 1, 4]
    assert "rule for x: g * cos(x)" in frames[-2].caption
    assert "rule for x: g * b   where b is k" in frames[-1].caption
    assert "grad x = 1 + 3 = 4" in frames[-1].caption
    assert [frame.picture.svg().count("value ?") for frame in frames[:5]] == [3, 2, 1, 0, 0]
    assert [frame.picture.svg().count("grad ?") for frame in frames[3:]] == [5, 4, 2, 1, 0]
    assert len({tuple(r[:4] for r in frame.picture.rects) for frame in frames}) == 1


def test_the_stepper_ends_at_the_gradient_through_trees_calls_and_own_rules():
    rules = lambda g, y, a, b: g * b, lambda g, y, a, b: a * g  # two on one line
    times = mg.define_op("times", lambda a, b: a * b, *rules)

    @mg.custom_gradient
    def doubled(x):
        return x, lambda g: 2 * g

    def f(p, index, mode):
        first, _ = mg.split(mg.jit(mg.sin)(p["w"]), 2)
        return mg.scan(lambda c, x: (times(c, x), None), doubled(p["b"]), p["w"])[0], first[index]

    args = {"w": np.array([1.0, 2.0]), "b": 0.5}, np.array([0, 0]), "text"
    frames = every_step(mg.viz.stepper(f, *args))
    got = frames[-1].data["gradients"]
    np.testing.assert_allclose(got["p['w']"], [1 + 2 * math.cos(1), 0.5])
    assert got["p['b']"] == 4
    captions = "\n".join(frame.caption for frame in frames)
    assert all(text in captions for text in ["= sin(", ": g * b ", ": a * g ", ": 2 * g"])


def test_the_stepper_on_trivial_and_long_functions():
    assert every_step(mg.viz.stepper(lambda x: x, 1.0))[-1].data["gradients"] == {"x": 1}
    assert "depends on no input" in every_step(mg.viz.stepper(lambda x: 2.0, 1.0))[-1].caption
    start, end = corners(mg.viz.stepper(lambda x: sum([x] * 500), 1.0))
    assert end.data["gradients"]["x"] == 500 and "not shown" in start.picture.svg()


def test_the_explorer():
    shown = mg.viz.error_explorer()
    methods = [method for _, method in shown.controls["method"].options]
    functions = shown.controls["function"].options
    for function, method, dtype in zip(
        functions, itertools.cycle(methods), itertools.cycle(["float64", "float32", "float32"])
    ):
        for frame in corners(shown, function=function, method=method, dtype=dtype):
            assert function in frame.caption and frame.picture.width > 500
    data = shown.frame("sin(x)", 1.0, 0.1, "central", "float64").data
    assert data["estimate"] == pytest.approx((math.sin(1.1) - math.sin(0.9)) / 0.2)
    assert data["error"] == pytest.approx(1 - math.sin(0.1) / 0.1)
    assert shown.frame("sin(x)", 1.0, 1e-9, "forward", "float32").data["estimate"] == 0
    assert "'abs' is not known" in shown.frame("abs(x)", 1.0, 0.1, "complex", "float64").caption


@pytest.mark.parametrize("op", ["log", "floor", "less", "conj", "softmax", "top_k", "cholesky"])
def test_the_gallery_agrees_three_ways(op):
    shown = mg.viz.op_gallery(op)
    assert all(frame.caption.startswith(op) for frame in corners(shown))
    data = shown.frame(op, 0, 3.3).data
    assert data["minigrad"] == pytest.approx(data["jax"]) == pytest.approx(data["differences"])
    assert (data["minigrad"] == 0) == (op in ("floor", "less"))


def test_the_gallery_shows_a_wrong_rule_and_offers_each_input():
    wrong = mg.define_op("planted", lambda a, b: a * b, None, lambda g, y, a, b: -g * a)
    data = gallery.Section(wrong, 1).at(2.0)
    assert data == pytest.approx({"value": 3, "minigrad": -1.5, "jax": 1.5, "differences": 1.5})
    shown = mg.viz.op_gallery(lambda a, b: a * b * b)
    shown.controls["input"].value = 1
    assert "slope 3\n" in shown.caption.value
    shown.controls["op"].value = "square"
    assert shown.settings == {"op": "square", "input": 0, "x": 1.0}
    assert "slope 2\n" in shown.caption.value


def test_descent():
    shown = mg.viz.descent(bowl, [2, 1], steps=40)
    for points, values in shown.frame(**shown.settings).data.values():  # every first rate works
        assert points.shape == (41, 2) and values[-1] < 0.02 * values[0]
    points, values = shown.frame(step=3, **{"gradient descent": 0.05}).data["gradient descent"]
    np.testing.assert_allclose(points, [2, 1] * np.array([0.9, 0.5]) ** np.arange(4)[:, None])
    np.testing.assert_allclose(values, bowl(points.T))
    assert "diverged" in list(corners(shown))[-1].caption


def test_descent_on_a_function_that_branches_in_python():
    name = "$\\own$ <b>"
    options = {"optimizers": {name: mg.optim.sgd}, "steps": 2, "bounds": [(-3, 3), (-3, 3)]}
    shown = mg.viz.descent(lambda x: x[0] if x[0] > 0 else -x[1], [1, 0], **options)
    assert shown.frame(step=2, **{name: 1.0}).data[name][0].tolist() == [[1, 0], [0, 0], [0, 1]]
    assert "<b>" not in shown.caption.value and "&lt;b&gt;" in shown.caption.value


def test_a_move_updates_in_place_and_a_failure_is_shown():
    shown = mg.viz.stepper(mg.sin, 1.0)
    children, before = shown.children, shown.picture.value
    shown.children[0].children[1].click()
    assert shown.children == children and shown.picture.value != before
    assert "Forward" in shown.caption.value
    shown.frame = lambda step: 1 / 0
    with pytest.raises(ZeroDivisionError):
        shown.controls["step"].value = 2
    assert "ZeroDivisionError" in shown.caption.value


def test_a_widget_is_followed_by_a_still_picture(monkeypatch):
    outputs = []
    monkeypatch.setattr(widget, "display", lambda data, raw: outputs.append(data))
    mg.viz.stepper(mg.sin, 1.0)._ipython_display_()
    controls, still = outputs
    assert controls["text/plain"] == "<stepper: run this cell to use the controls>"
    assert still.keys() == {"image/png", "text/plain"}
    assert base64.b64decode(still["image/png"]).startswith(b"\x89PNG")


def test_a_live_loss_is_one_output_that_ends_up_to_date(monkeypatch):
    outputs, updates = [], []

    def display(data, **options):
        outputs.append(data)
        return SimpleNamespace(update=lambda data, raw: updates.append(data))

    monkeypatch.setattr(live, "display", display)
    monkeypatch.setattr(live, "get_ipython", lambda: SimpleNamespace(kernel=None))
    with pytest.raises(KeyboardInterrupt), mg.viz.LiveLoss(1000) as curve:
        for step in range(1, 501):
            curve.add(mg.tensor(1 / step), _test=math.nan if step == 2 else None)
        raise KeyboardInterrupt
    assert len(outputs) == 1 and len(updates) < 20
    assert base64.b64decode(updates[-1]["image/png"]) == curve.png()
    assert updates[-1]["text/plain"] == outputs[0]["text/plain"]
    ax = curve.plot()
    assert ax.get_yscale() == "log" and ax.lines[0].get_xydata()[-1].tolist() == [500, 0.002]
    assert [t.get_text() for t in ax.get_legend().get_texts()] == ["loss 0.002", "_test nan"]


def test_mistakes_are_named():
    for error, message, call in [
        (TypeError, "array of floats", lambda: mg.viz.stepper(mg.sin, np.arange(2))),
        (TypeError, "nothing to differentiate", lambda: mg.viz.stepper(lambda x: None, 1.0)),
        (ValueError, "one finite number", lambda: mg.viz.error_explorer(mg.sin, [1, 2])),
        (ValueError, "one real number", lambda: mg.viz.error_explorer(lambda x: x * np.ones(2))),
        (ValueError, "not in mg.registry", lambda: mg.viz.op_gallery("sine")),
        (ValueError, "takes no floats", lambda: mg.viz.op_gallery("arange")),
        (ValueError, "point of the plane", lambda: mg.viz.descent(bowl, [1, 2, 3])),
        (ValueError, "Start elsewhere", lambda: mg.viz.descent(lambda x: mg.log(x[0]), [-1, 0])),
        (ValueError, "bounds is", lambda: mg.viz.descent(bowl, [1, 2], bounds=(0, 1))),
        (mg.ShapeError, "scalar", lambda: mg.viz.descent(mg.sin, [1, 2])),
        (
            TypeError,
            "functions of the learning rate",
            lambda: mg.viz.descent(bowl, [1, 2], optimizers={"sgd": mg.optim.sgd(0.1)}),
        ),
        (ValueError, "its mean", lambda: mg.viz.LiveLoss(3).add(np.ones(2))),
    ]:
        with pytest.raises(error, match=message):
            call()
