import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest

import minigrad as mg
from minigrad.viz.curves import Slope, plateau

pytestmark = pytest.mark.filterwarnings("error")


def curve(ax, label):
    (line,) = [line for line in ax.lines if line.get_label() == label]
    return line.get_xdata(), line.get_ydata(), line.get_xdata()[line.get_markevery()[0]]


def legend(ax):
    return "|".join(text.get_text() for text in ax.get_legend().get_texts())


def square_with(rule):
    return mg.define_op("planted", lambda x: x**2, rule)


def test_the_error_curves_follow_the_theory():
    ax = mg.viz.plot_error(mg.sin, 1.0)
    for method, order, ideal in [("forward", 1, -8), ("central", 2, -5), ("richardson", 4, -3)]:
        steps, errors, best = curve(ax, f"{method}, float64")
        large = (steps > 0.009) & (steps < 0.11)
        assert np.polyfit(*np.log([steps[large], errors[large]]), 1)[0] == pytest.approx(
            order, 0.03
        )
        assert abs(np.log10(best) - ideal) < 1 and errors[0] > 0.01
        _, errors32, best32 = curve(ax, f"{method}, float32")
        assert best32 > 10 * best and errors32.min() > 100 * errors.min()
    steps, errors, _ = curve(ax, "complex, float64")
    assert errors[steps < 1e-8].max() < 1e-15
    assert {t.get_text() for t in ax.texts} == {"∝ h", "∝ h²", "∝ h⁴", "round-off ∝ 1/h"}
    assert "jax.grad: exactly equal" in legend(ax) and "plateau" not in ax.get_title()


def test_a_wrong_rule_is_a_plateau_and_as_far_from_jax():
    _, given = plt.subplots()
    ax = mg.viz.plot_error(square_with(lambda g, y, x: g * 2.001 * x), 3, given, dtypes=np.float64)
    assert ax is given and ax.get_title().startswith("A plateau at 0.0005")
    (line,) = [line for line in ax.lines if line.get_label() == "central, float64"]
    steps, errors = line.get_data()
    assert line.get_markevery() == [] and "best" not in legend(ax)
    np.testing.assert_allclose(errors[steps > 1e-8], 0.001 / 2.001, rtol=1e-3)
    assert "jax.grad: 5e-04 away" in legend(ax) and "complex step: not usable" in legend(ax)


def level(f, x):
    slope = Slope(f, x)
    return plateau(slope.errors("richardson", slope.steps(), np.float64), slope.error(0.0))


def test_plateaus_are_found_where_a_rule_is_wrong_and_nowhere_else():
    assert level(square_with(lambda g, y, x: -2 * g * x), 3.0) == pytest.approx(2, 0.02)
    assert level(square_with(lambda g, y, x: 0 * g), 3.0) == pytest.approx(6, 0.02)
    one_off = square_with(lambda g, y, x: 2 * g * x * np.where(np.arange(1000) == 7, 1.1, 1))
    assert 1e-5 < level(one_off, np.ones(1000)) < 1e-3
    assert level(mg.abs, 0.0) == 1
    for f, x in [
        (mg.log, 1e-7),
        (mg.exp, 1e-7),
        (mg.square, 1e12),
        (mg.cos, 0.0),
        (mg.sin, np.pi / 2),
        (mg.floor, 0.5),
        (mg.tanh, 20.0),
        (lambda x: mg.sin(x) + 1e10, 1.0),
        (lambda x: mg.sin(1000 * x), 1.0),
        (lambda x: x * x if x > 0 else -x, 0.01),
    ]:
        assert level(f, x) is None, (f, x)


def test_trees_complex_numbers_and_integer_outputs():
    def f(p):
        return {"y": p["z"] * mg.conj(p["z"]) * p["a"][0] + 1j * p["z"], "n": mg.argmax(p["a"])}

    slope = Slope(f, {"z": 1 + 2j, "a": np.array([0.5, 3.0], np.float32)})
    assert slope.error(slope.estimate("central", 1e-5)) < 1e-9
    assert slope.error(slope.estimate("central", 1e-2, np.float32)) < 1e-3
    assert slope.error(slope.by_jax()) < 1e-14 and np.isnan(slope.estimate("complex", 1e-9))


def test_the_legend_says_when_jax_has_no_answer():
    options = {"methods": "central", "dtypes": "float64", "steps": [1e-6, 1e-3]}
    guarded = lambda x: mg.where(x > 0, mg.sqrt(x), x)
    assert "jax.grad is not finite" in legend(mg.viz.plot_error(guarded, -1.0, **options))


def test_the_jacobian_and_its_difference():
    matrix = np.arange(6.0).reshape(2, 3)
    x = np.array([1.0, 2.0, 3.0])
    wrong = square_with(lambda g, y, x: 3 * g * x)
    _, given = plt.subplots()
    assert mg.viz.plot_jacobian(lambda x: matrix @ wrong(x), x, ax=given) is given
    for image, factor in zip(given.images, [3, 2, 1], strict=True):
        np.testing.assert_allclose(image.get_array(), factor * matrix * x, atol=1e-7)
    assert given.images[0].get_clim() == given.images[1].get_clim() == (-45, 45)

    # Outputs are a * z's real and imaginary parts; inputs are a, and z's two parts.
    analytic, _, gap = mg.viz.plot_jacobian(lambda p: p[0] * p[1], (2, 3 + 4j)).images
    np.testing.assert_allclose(analytic.get_array(), [[3, 2, 0], [4, 0, 2]])
    assert abs(gap.get_array()).max() < 1e-3 * gap.get_clim()[1]  # round-off stays white


def test_a_jacobian_whose_rule_needs_values():
    branching = square_with(lambda g, y, x: 2 * g * x if mg.sum(g) > 0 else g)
    analytic = mg.viz.plot_jacobian(branching, np.array([1.0, 2.0])).images[0]
    np.testing.assert_allclose(analytic.get_array(), [[2, 0], [0, 4]])


def test_mistakes_are_named():
    for error, message, plot, args, options in [
        (ValueError, "find_nan", mg.viz.plot_error, (mg.sqrt, -1.0), {}),
        (ValueError, "no numbers", mg.viz.plot_error, (mg.sin, []), {}),
        (ValueError, "methods are", mg.viz.plot_error, (mg.sin, 1.0), {"methods": ["back"]}),
        (ValueError, "dtypes are", mg.viz.plot_error, (mg.sin, 1.0), {"dtypes": [int]}),
        (ValueError, "positive", mg.viz.plot_error, (mg.sin, 1.0), {"steps": [0, 1]}),
        (ZeroDivisionError, "by zero", mg.viz.plot_error, (lambda x: 1 / 0, 1.0), {}),
        (ValueError, "5,000 by 5,000", mg.viz.plot_jacobian, (mg.sin, np.ones(5000)), {}),
        (TypeError, "one matplotlib Axes", mg.viz.plot_jacobian, (mg.sin, 1.0), {"ax": [1]}),
    ]:
        with pytest.raises(error, match=message):
            plot(*args, **options)


@pytest.mark.parametrize("plot", [mg.viz.plot_error, mg.viz.plot_jacobian])
def test_a_dark_style_neither_changes_the_picture_nor_is_changed(plot):
    def picture():
        before, file = dict(mpl.rcParams), io.BytesIO()
        plot(mg.sin, 1.0).figure.savefig(file, format="rgba", facecolor="auto", edgecolor="auto")
        assert dict(mpl.rcParams) == before
        return np.frombuffer(file.getvalue(), np.uint8)

    with plt.style.context("dark_background"):
        dark = picture()
    assert np.array_equal(dark, picture())


def test_the_style_lasts_for_its_block():
    with mg.viz.style():
        (line,) = plt.plot([1, 2])
        assert mpl.colors.to_hex(line.get_color()) == mg.viz.PALETTE["blue"]
    assert mpl.rcParams["axes.prop_cycle"] == mpl.rcParamsDefault["axes.prop_cycle"]
