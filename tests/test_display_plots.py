"""Figures, by their content."""

import io
import sys
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from display_cases import AWKWARD, CASES, effects, validated
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Annotation, Text
from numpy.testing import assert_allclose, assert_array_equal


def drawn(result, size=(7, 4.4), **options):
    """On a caller's plain figure, where no layout engine makes room."""
    figure = FigureCanvasAgg(Figure(size)).figure
    ax = figure.subplots()
    assert result.plot(ax, **options) is ax
    figure.draw_without_rendering()
    return ax


def texts(labels):
    return [label.get_text() for label in labels]


def labelled(ax):
    return {line.get_label(): line for line in ax.lines if line.get_label()[0] != "_"}


def assert_apart(labels):
    boxes = [Text.get_window_extent(label) for label in labels]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    return boxes


def assert_readable(ax):
    names = [text for text in ax.texts if isinstance(text, Annotation)]
    for box in assert_apart(names):
        assert ax.bbox.padded(2).contains(*box.min) and ax.bbox.padded(2).contains(*box.max)
    assert_apart(ax.get_xticklabels())
    assert_apart(ax.child_axes[0].get_xticklabels())
    return names


def coefficient(result, coefs, label):
    name, _, output = label.rstrip("]").partition(" [")
    values = coefs[..., int(name[1:])]
    if not output:
        return values
    return values[..., int(output[1:]) if result.classes is None else "abc".index(output)]


@pytest.mark.parametrize("case", CASES)
def test_path(case):
    path = validated(case).path
    ax, truth = drawn(path), effects(case, path.coefs)
    lines, names = labelled(ax), assert_readable(ax)
    assert len(lines) == min(10, np.count_nonzero(truth.any(axis=0)))
    assert texts(names) == list(lines)
    positive = path.alphas > 0
    for name, (label, line) in zip(names, lines.items(), strict=True):
        assert_allclose(line.get_ydata(), coefficient(path, truth, label))
        assert_array_equal(line.get_xdata()[positive], path.alphas[positive])
        assert_array_equal(name.xy, line.get_xydata()[-1])
        assert name.get_color() == line.get_color()
    assert ax.get_xscale() == "log" and ax.xaxis_inverted()
    assert ("No feature is in use" in texts(ax.texts)) == (not truth.any())
    assert len(ax.lines) <= 300

    above = ax.child_axes[0]
    ridge = path.l1_ratio == 0 or case == "only zero"
    counts = path.degrees_of_freedom if ridge else path.n_nonzero
    for x, label in zip(above.get_xticks(), texts(above.get_xticklabels()), strict=True):
        k = (path.alphas <= x).argmax()
        assert int(label.replace(",", "")) == round(counts[k])


def test_the_true_terms_lead_among_thousands():
    assert list(labelled(drawn(validated("wide lasso").path)))[:2] == ["x0", "x1"]


def test_terms_too_many_to_draw_fill_a_band():
    path = validated("wide ridge").path
    ax, ends = drawn(path), effects("wide ridge", path.coefs[-1])
    on_lines = [line.get_ydata()[-1] for line in ax.lines]
    rest = ends[~np.isclose(ends[:, None], on_lines, rtol=1e-12, atol=0).any(axis=1)]
    band = ax.collections[-1].get_paths()[0].vertices[:, 1]
    assert_allclose([band.min(), band.max()], [rest.min(), rest.max()])


@pytest.mark.parametrize("size", [(4, 2.5), (12, 9)])
def test_labels_fit_any_figure(size):
    assert len(assert_readable(drawn(validated("wide ridge").path, size, top=100))) > 8
    assert_apart(drawn(validated("wide ridge").best, size, top=100).get_yticklabels())


def test_zero_has_its_own_place_on_the_axis():
    ax = drawn(validated("with zero").path)
    x = ax.lines[0].get_xdata()
    assert ax.get_xlim()[1] < x[-1] < x[-2]
    assert (ax.get_xticks()[-1], texts(ax.get_xticklabels())[-1]) == (x[-1], "0")


@pytest.mark.parametrize("case", CASES)
def test_validation(case):
    cv = validated(case)
    ax = drawn(cv)
    assert_readable(ax)
    points, _, (bars,) = ax.containers[0]
    x, lines = points.get_xdata(), labelled(ax)
    assert_array_equal(x[cv.alphas > 0], cv.alphas[cv.alphas > 0])
    assert_array_equal(points.get_ydata(), cv.mean_loss)
    ends = np.array(bars.get_segments())[:, :, 1]
    assert_allclose(ends.T, [cv.mean_loss - cv.se_loss, cv.mean_loss + cv.se_loss])
    assert_array_equal(lines["Training"].get_ydata(), cv.train_loss)
    marks = {label.split(":")[0]: line.get_xdata()[0] for label, line in lines.items()}
    assert (marks["best"], marks["one_se"]) == (x[cv.index_min], x[cv.index_1se])
    low, high = ax.get_ylim()
    assert low <= ends[cv.index_min, 0] <= ends[cv.index_min, 1] <= high


def test_the_other_settings_are_drawn_too():
    cv = validated("mixes, relaxed")
    ax = drawn(cv)
    lines = labelled(ax)
    assert len(lines) == 3 + 2 + 4
    for curve in cv.curves:
        if (curve.gamma == cv.gamma) != (curve.l1_ratio == cv.l1_ratio):
            name = "l1_ratio" if curve.gamma == cv.gamma else "gamma"
            line = lines[f"{name} {getattr(curve, name):g}"]
            assert_array_equal(line.get_data(), [curve.alphas, curve.mean_loss])
            assert not line.get_window_extent().overlaps(ax.get_legend().get_window_extent())
    assert f"gamma {cv.gamma:g}" in ax.get_legend().get_title().get_text()


@pytest.mark.parametrize("loss", [1e12, np.inf])
def test_an_exploding_loss_does_not_flatten_the_curve(loss):
    cv = validated("lasso")
    losses = cv.fold_losses.copy()
    losses[0, -1] = loss
    ax = drawn(replace(cv, _curve=replace(cv._curve, fold_losses=losses)))
    assert cv.mean_loss[0] < ax.get_ylim()[1] < 5 * cv.mean_loss[0]


@pytest.mark.parametrize("case", CASES)
def test_model(case):
    model = validated(case).best
    ax, truth = drawn(model), effects(case, model.coef)
    labels, widths = texts(ax.get_yticklabels()), [bar.get_width() for bar in ax.patches]
    assert len(widths) >= min(np.count_nonzero(truth), 15)
    assert_allclose(widths, [coefficient(model, truth, label) for label in labels])
    assert_allclose(np.abs(widths), np.sort(abs(truth), axis=None)[::-1][: len(widths)])
    assert_apart(ax.get_yticklabels())
    if widths:
        shown = [float(t.replace(",", "")) for t in texts(ax.child_axes[0].get_yticklabels())]
        assert_allclose(shown, [coefficient(model, model.coef, t) for t in labels], rtol=1e-3)


def test_one_output():
    cv = validated("multinomial")
    assert {label[-3:] for label in labelled(drawn(cv.path, output="c"))} == {"[c]"}
    assert len(drawn(cv.best, output="a").patches) == np.count_nonzero(cv.best.coef[0])
    with pytest.raises(ValueError, match=r"output must be one of \['a', 'b', 'c'\], not 0"):
        cv.path.plot(output=0)


def test_names_show_as_typed():
    path = validated("with zero").path.named(AWKWARD)
    for result in (path, path[-1]):
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            drawn(result).figure.savefig(svg := io.BytesIO(), format="svg")
        assert set(AWKWARD[:5]) <= set(ElementTree.fromstring(svg.getvalue()).itertext())


def test_a_new_figure_holds_all_its_text():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    cv = validated("with zero").named(AWKWARD)
    for result in (cv, cv.path, cv.best):
        figure = result.plot().figure
        figure.draw_without_rendering()
        box = figure.get_tightbbox()
        assert min(box.min) >= 0 and all(box.max <= figure.get_size_inches())
        pyplot.close(figure)


def test_errors(monkeypatch):
    cv = validated("lasso")
    with pytest.raises(ValueError, match="top"):
        cv.path.plot(top=-1)
    with pytest.raises(TypeError, match="ax must be one matplotlib axis, not ndarray"):
        cv.plot(Figure().subplots(2))
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        cv.plot()
