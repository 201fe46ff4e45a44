"""The HTML report: what it says, in what order, and that users' text stays text."""

import re
from base64 import b64decode
from collections import defaultdict
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot, rc_context
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, roc_auc_score

import gpuselect as gs
from gpuselect.report.predictions import draw_confusions
from gpuselect.selection.columns import Column

pandas = pytest.importorskip("pandas")

LEAK, TARGET, MODEL = "<script>alert(1)</script>", "</title><h1>好瓜", '"><i>$x^{$</i>'
CLASSES, LABELS = ["</svg>&amp;\x07", "是"], ["<b>青绿</b>", "{{ 7 * 7 }}"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.section = set(), [], "head"
        self.cells, self.pictures = defaultdict(list), defaultdict(list)
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        named = dict(attributes)
        self.section = named["id"] if tag == "section" else self.section
        if tag == "img":
            assert named["alt"]
            svg = b64decode(named["src"].removeprefix("data:image/svg+xml;base64,"))
            words = [text.strip() for text in ElementTree.fromstring(svg).itertext()]
            self.pictures[self.section].append(words)

    def handle_data(self, data):
        self.cells[self.section] += [" ".join(data.split())] * bool(data.strip())


@pytest.fixture(scope="module")
def classes():
    random = np.random.default_rng(0)
    codes = (random.random(90) < 0.6).astype(int)
    table = {
        "colour": np.array(LABELS)[random.integers(2, size=90)],
        "id": np.arange(90),
        "when": pandas.date_range("2020-01-01", periods=90),
        LEAK: codes + 0.2 * random.normal(size=90),
        TARGET: np.array(CLASSES)[codes],
    }
    candidates = {
        MODEL: (gs.LogisticRegression(), {"C": [0.1, 1]}),
        "很长" * 30: gs.RidgeClassifier(),
    }
    return gs.select(pandas.DataFrame(table), TARGET, candidates=candidates, random_state=0)


@pytest.fixture(scope="module")
def quantities():
    X = np.random.default_rng(0).normal(size=(80, 3))
    scoring, y = "neg_root_mean_squared_error", 100 * (X[:, 0] + X[:, 1] ** 2)
    return gs.select(X, y, scoring=scoring, candidates=["ridge"], cv=3, random_state=0)


@pytest.fixture(scope="module")
def page(classes, tmp_path_factory):
    gs.write_report(classes, path := tmp_path_factory.mktemp("report") / "report.html")
    return Page(path)


def test_the_warnings_come_first(page):
    order = ["head", "findings", "choice", "comparison", "held-out", "tuning", "columns"]
    assert list(page.cells) == order
    first, leak, second, date, *rest = page.cells["findings"]
    assert first == second == "Warning."
    assert (LEAK in leak, "'when'" in date, "'id'" in " ".join(rest)) == (True, True, True)


def test_nothing_runs_or_is_fetched(page):
    assert page.tags.isdisjoint({"script", "link", "iframe", "svg", "b", "i", "a"})
    assert not [name for name, _ in page.attributes if name.startswith("on") or name == "href"]
    assert all(value.startswith("data:") for name, value in page.attributes if name == "src")
    assert not re.search(r"url\(|@import", " ".join(page.cells["head"]))


def test_names_and_values_stay_text(page):
    assert page.cells["head"][0] == f"A model of {TARGET}"
    assert MODEL in page.cells["comparison"]
    assert MODEL in page.pictures["comparison"][0]
    assert {"</svg>&amp;\\x07", "是"} <= set(page.pictures["held-out"][1])
    assert ", ".join(LABELS) in page.cells["columns"]


def test_columns_with_a_warning_lead_then_those_left_out(page):
    names = [cell for cell in page.cells["columns"] if cell in ("colour", "id", "when", LEAK)]
    assert names == ["when", LEAK, "id", "colour"]
    assert "left out: row id" in page.cells["columns"]


def test_the_held_out_pictures_show_the_held_out_rows(classes, page):
    held, (roc, confusions) = classes.held_out_, page.pictures["held-out"]
    assert f"AUC {roc_auc_score(held.y_true, held.y_proba[:, 1]):.3f}" in roc
    counts = [int(word) for word in confusions if word.isdigit()]
    assert counts == confusion_matrix(held.y_true, held.y_pred).ravel().tolist()


def test_an_error_is_positive_everywhere(quantities, tmp_path):
    gs.write_report(quantities, tmp_path / "report.html")
    cells = Page(tmp_path / "report.html").cells
    place = cells["choice"].index("Expected root mean squared error (lower is better)")
    shown = re.findall(r"-?[\d.]+(?![\d%])", " ".join(cells["choice"][place + 1 : place + 3]))
    low, high = quantities.interval_
    assert np.array(shown, float) == pytest.approx([-quantities.estimate_, -high, -low], abs=0.5)
    mean = cells["comparison"][cells["comparison"].index("baseline") + 1]
    assert float(mean) == pytest.approx(-quantities.comparison_["baseline"].mean, abs=0.5)


def test_a_loaded_selection_gives_the_same_bytes_under_any_style(quantities, tmp_path):
    figures = pyplot.get_fignums()
    gs.write_report(quantities, tmp_path / "first.html")
    gs.save(quantities, tmp_path / "model")
    with rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        gs.write_report(gs.load(tmp_path / "model"), tmp_path / "second.html")
    assert (tmp_path / "first.html").read_bytes() == (tmp_path / "second.html").read_bytes()
    assert pyplot.get_fignums() == figures


def test_a_wide_table_lists_a_thousand_columns(quantities, tmp_path):
    columns = [Column(f"c{i}", "constant" if i == 1200 else "number") for i in range(1234)]
    gs.write_report(replace(quantities, columns_=tuple(columns)), tmp_path / "report.html")
    cells = Page(tmp_path / "report.html").cells["columns"]
    assert (cells[4], cells.count("number"), cells[-1]) == ("c1200", 999, "And 234 more columns.")


def test_of_many_classes_the_confusions_show_those_with_the_most_errors():
    true = np.repeat(np.arange(40), 4)
    predicted = np.where((true >= 14) & (np.arange(160) % 4 == 0), true - 1, true)
    draw_confusions(true, predicted, np.arange(40), ax := Figure().subplots())
    expected = confusion_matrix(true, predicted, normalize="true")[14:, 14:]
    np.testing.assert_allclose(ax.collections[0].get_array(), expected)
    assert "26 of 40 classes" in ax.get_title("left")


def test_long_class_names_are_numbered_in_the_confusions():
    names = np.array(["a long name", "another long name", "a third"])
    draw_confusions(names, names, np.sort(names), ax := Figure().subplots())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "2", "3"]
    assert ax.get_yticklabels()[1].get_text() == "a third (2)"


def test_a_selection_can_be_drawn(quantities):
    left, right = Figure().subplots(1, 2)
    gs.plot_validation_curve(quantities, ax=left)
    gs.plot_comparison(quantities, ax=right)
    chosen = [quantities.best_params_["alpha"], -quantities.comparison_["ridge"].mean]
    assert left.lines[-1].get_xydata()[0] == pytest.approx(chosen)
    assert right.lines[1].get_xdata() == pytest.approx(chosen[1])


def test_a_report_that_fails_leaves_the_old_file(quantities, tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(TypeError, match="result of select"):
        gs.write_report(quantities.comparison_, path)
    with pytest.raises(AttributeError):
        gs.write_report(replace(quantities, held_out_=None), path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("report.html", "old")
    ]
