import base64
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy import stats
from series import ar1, run_of

import hastings as hs
from hastings.results.facts import Parameter

X = ar1(16, 400)
AWKWARD = {
    "<script>": X,
    r"$x_{\bad$": X / ar1(16, 400, seed=1),
    Parameter("[bold]", "label", ("$^$", "<i>")): X > 0,
}


def test_the_overview_draws_every_name_as_text():
    figure = run_of(AWKWARD).plot()
    figure.canvas.draw()  # TeX that does not parse would raise here
    assert len(figure.axes) == 3 * 4 + 1
    assert figure.axes[0].get_title("left") == "<script>"
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_marginal_is_a_density_beside_the_exact_one():
    grid = np.linspace(-4, 4, 50)
    run = run_of({"x": X}, extras={"law": {"x": grid.tolist(), "density": stats.norm.pdf(grid).tolist()}})
    (axes,) = run.plot("marginal").axes
    heights, edges, _ = axes.patches[0].get_data()
    np.testing.assert_allclose(heights * np.diff(edges), np.histogram(X, edges)[0] / X.size, atol=2 / X.size)
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), stats.norm.pdf(grid))


def test_a_wide_lattice_has_the_same_number_of_sites_in_each_bar():
    sites = np.arange(16 * 400).reshape(16, 400) % 200 * 0.1
    heights, _, _ = run_of({Parameter("x", "lattice"): sites}).plot("marginal").axes[0].patches[0].get_data()
    np.testing.assert_allclose(heights[:-1], 1 / 200)


def test_the_autocorrelation_is_the_chains_own():
    lags, values = run_of({"x": ar1(16, 5000, 0.8)}).plot("autocorrelation").axes[0].lines[1].get_data()
    np.testing.assert_allclose(values, 0.8**lags, atol=4.5 * np.sqrt(4.6 / 80_000))  # Bartlett's error at a far lag


def test_a_walker_astray_shows_among_a_million_draws_in_few_points():
    x = ar1(500, 2000)
    x[123] += 10
    run = run_of({"x": x})
    lines = run.plot("trace").axes[0].lines
    assert sum(len(line.get_ydata()) for line in lines) < 2000
    assert max(line.get_ydata().mean() for line in lines) > 9
    assert run.plot("ranks").axes[0].get_ylim()[0] < -0.9


def test_many_parameters_give_a_corner_of_the_slowest():
    figure = run_of({f"b{j}": ar1(4, 300, 0.95 if j == 34 else 0, j) for j in range(35)}).plot("corner")
    labels = [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert (len(labels), labels[-1]) == (30, "b34")
    assert "30 of 35" in figure.texts[0].get_text()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [np.full((2, 9), 3.0), X[:1, :1], np.where(X > 2, np.nan, X), X * 1e307, 1e16 + X])
def test_a_failed_run_can_still_be_drawn(values):
    figure = run_of({"x": values, Parameter("n", "integer"): 0}).plot()
    assert all(np.isfinite(axes.axis()).all() for axes in figure.axes)


def test_an_unknown_kind_or_name_is_refused():
    with pytest.raises(hs.HastingsError, match="choose from trace"):
        run_of({"x": X}).plot("violin")
    with pytest.raises(hs.HastingsError, match="no quantity 'y'"):
        run_of({"x": X}).plot(names="y")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.words = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.words += data


def test_the_report_stands_alone_with_the_verdict_first(tmp_path):
    run = run_of(AWKWARD | {'"><img src=x>': X.cumsum(axis=1)}, seed=987654, versions={"numpy": "2.1"}, move="<Walk>")
    page = Page(run.report(tmp_path / "run.html"))
    places = [page.words.index(part) for part in (run.problems[0], "Summary", "<script>", "<Walk>", "numpy 2.1")]
    assert places == sorted(places)
    assert "987654" in page.words
    assert not {"script", "i", "walk"} & {tag for tag, _ in page.tags}
    assert all(tag.get(key, "data:").startswith("data:") for _, tag in page.tags for key in ("src", "href"))
    images = [base64.b64decode(attributes["src"].split(",")[1]) for tag, attributes in page.tags if tag == "img"]
    assert [image[:4] for image in images] == [b"\x89PNG"] * (4 * 4 + 1)


def test_a_run_with_no_draws_has_a_report(tmp_path):
    assert "no draws yet" in Page(run_of({"x": X[:, :0]}).report(tmp_path / "run.html")).words


def test_the_banner_and_the_table_give_the_same_r_hat():
    for odd in (X + np.linspace(0, 1, 16)[:, None], X * np.geomspace(1, 4, 16)[:, None]):
        run = run_of({"x": odd})
        assert f"R-hat {run.summary()['x'].r_hat:.3f}," in run.problems[0]


LONG = [f"amplitude_of_the_{which}_harmonic_in_the_northern_detector" for which in ("first", "second")]


@pytest.mark.filterwarnings("error")  # Matplotlib warns of each letter that it cannot draw
def test_long_and_non_latin_names_are_told_apart_and_given_whole(tmp_path):
    names = [*LONG, "温度", "湿度", "θ₁"]
    run = run_of({name: ar1(4, 100, seed=k) for k, name in enumerate(names)})
    figure = run.plot("corner")
    figure.canvas.draw()
    labels = [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert len(set(labels)) == 5 and "first" in labels[0] and "second" in labels[1] and labels[4] == "θ₁"
    assert f"#2  {LONG[1]}" in [each.get_text() for each in figure.texts]
    page = run.report(tmp_path / "run.html").read_text(encoding="utf-8")
    assert all(f">{name}</h3>" in page for name in names) and f"<dt>#1</dt><dd>{LONG[0]}</dd>" in page


@pytest.mark.filterwarnings("ignore::hastings.ConvergenceWarning")
def test_the_call_in_a_report_repeats_its_run(tmp_path):
    def model(p, centre):
        return -0.5 * (p["a"] - centre) ** 2

    step = hs.moves.Metropolis(hs.proposals.Student(0.3, df=4), on="b")
    move = hs.moves.Mixture(hs.proposals.Gaussian(np.array([0.5, 2.0])), step, weights=[1, 3])
    init = {"a": hs.params.Real(0.1, high=np.inf, low=-4), "b": stats.gamma(2, scale=3)}
    options = {"walkers": 4, "warmup": 10, "draws": 30, "thin": 2, "search": False, "compile": False}
    run = hs.sample(model, init, (0.25,), move=move, path=tmp_path / "first", **options)
    (tmp_path / "first").rename(tmp_path / "moved")
    words = Page(hs.load(tmp_path / "moved").report(tmp_path / "run.html")).words
    assert f"model, in {__file__}, line" in words and "df=4" in words
    call = words[words.index("hs.sample(") :].replace("moved", "again")
    again = eval(call, {"hs": hs, "np": np, "stats": stats, "model": model})
    np.testing.assert_array_equal(again.draws, run.draws)
    assert again.path == tmp_path / "again"


def test_truths_are_marked_where_they_lie_on_the_corner_plot():
    run = run_of({"a": X, "b": 10 + ar1(16, 400, seed=1), "c": ar1(16, 400, seed=2)})
    (axes,) = run.plot("corner", truths={"b": 10, "c": 50}).axes
    (lines,) = (each for each in axes.collections if each.get_label() == "truths")
    ticks = dict(zip((each.get_text() for each in axes.get_xticklabels(minor=True)), axes.get_xticks(minor=True)))  # noqa: B905
    assert [segment[0, 0] for segment in lines.get_segments()[:2]] == pytest.approx([ticks["10"]] * 2)
    assert [line.get_marker() for line in axes.lines] == [">"]  # c's is far above its draws
    assert run.plot("marginal", "b", truths=[0, 9.5, None]).axes[0].lines[0].get_xdata() == [9.5, 9.5]
    for truths, message in [([1, 2], "2 values"), ({"d": 1}, "no quantity 'd'"), ({"a": [1, 2]}, "needs 1 number")]:
        with pytest.raises(hs.HastingsError, match=message):
            run.plot("corner", truths=truths)


def test_the_bands_are_the_curves_quantiles_with_the_data_on_them():
    run, t = run_of({"a": X}), np.array([2.0, 0.0, 1.0, 3.0])
    curve = run.derive("line", lambda x: 1 + x[0] * t)
    (axes,) = run.plot("band", "line", x=t, data=([0.5, 1.5], [1.0, 2.0], 0.25)).axes
    expected = np.quantile(curve[..., t.argsort()], [0.5, 0.16, 0.84, 0.025, 0.975], axis=(0, 1))
    np.testing.assert_allclose(axes.lines[0].get_data(), [np.sort(t), expected[0]])
    for band, edges in zip(axes.collections, (expected[1:3], expected[3:]), strict=False):
        np.testing.assert_allclose(np.unique(band.get_paths()[0].vertices[:, 1]), np.unique(edges))
    np.testing.assert_array_equal(axes.collections[2].get_segments()[1], [[1.5, 1.75], [1.5, 2.25]])
    np.testing.assert_array_equal(run.plot("band", "line", t, t + 1).axes[0].lines[1].get_data(), [t, t + 1])
    for name, options, message in [
        ("a", {}, "one axis"),
        ("lime", {}, "Did you mean 'line'"),
        ("line", {"x": t[:3]}, "4 points"),
        ("line", {"data": (t, t[:2])}, r"x \(4,\), y \(2,\)"),
    ]:
        with pytest.raises(hs.HastingsError, match=message):
            run.plot("band", name, **options)
