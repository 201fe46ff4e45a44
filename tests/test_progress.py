"""The progress bar, and Ctrl-C."""

import io
import signal
import sys
import threading

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import gpuselect as gs
from gpuselect.backend import halting, progress, threads
from gpuselect.ensemble.gradient import cpu as boosting
from gpuselect.ensemble.gradient import family as gradient_family
from gpuselect.linear.descent import cpu as descent
from gpuselect.linear.descent.rules import SETTLED, SWEEPS
from gpuselect.trees.cpu import growth

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 4))
y = (X[:, 0] + rng.normal(size=200) > 0).astype(int)


class Screen(io.StringIO):
    is_terminal = True

    def isatty(self):
        return self.is_terminal


def watch(monkeypatch, quiet_seconds=0):
    """Returns the screen, and for each bar that is drawn the places that it reaches."""
    screen, bars, draw = Screen(), [], progress._draw

    def spy(label, done):
        bar, places = draw(label, done), [done]
        update = bar.update
        bar.update = lambda gain: (update(gain), places.append(bar.n))
        bars.append(places)
        return bar

    monkeypatch.delenv("GPUSELECT_PROGRESS", raising=False)
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet_seconds)
    monkeypatch.setattr(progress, "_draw", spy)
    monkeypatch.setattr(progress.multiprocessing, "parent_process", lambda: None)
    return screen, bars


ONE_SPLIT = [(np.arange(150), np.arange(150, 200))]
FOUR = [0.01, 0.02, 0.04, 0.08]


class TestBar:
    @pytest.mark.parametrize(
        ("estimator", "grid"),
        [
            (gs.RandomForestClassifier(8), {"max_depth": [2, 3]}),
            (gs.HistGradientBoostingClassifier(max_iter=8), {}),
            (gs.AdaBoostClassifier(n_estimators=8), {}),
            (gs.BaggingClassifier(GaussianNB(), 8), {}),
            (gs.Lasso(), {"alpha": FOUR}),
            (
                make_pipeline(StandardScaler(), gs.LogisticRegression()),
                {"logisticregression__C": FOUR},
            ),
            (DecisionTreeClassifier(), {"max_depth": [1, 2, 3, 4]}),
            (gs.GridSearchCV(gs.Ridge(), {"alpha": FOUR}), {}),
        ],
        ids=lambda value: type(value).__name__,
    )
    def test_one_bar_moves_within_a_batch(self, monkeypatch, estimator, grid):
        (screen, bars), before = watch(monkeypatch), threading.active_count()
        monkeypatch.setattr(gradient_family, "_MOST_NODES", 1)  # a call for each round
        monkeypatch.setattr("gpuselect.trees.growing._CPU_BATCH_BYTES", 1)  # and for each tree
        monkeypatch.setattr("gpuselect.linear.lasso.paths._TINY_SWEEP", 0)  # one warm-started path
        gs.GridSearchCV(estimator, grid, cv=ONE_SPLIT, refit=False).fit(X, y)
        (places,) = bars
        assert places == sorted(places)
        assert places[-1] == pytest.approx(1)
        assert len({place for place in places if 0.01 < place < 0.99}) >= 3
        assert "Searching" in screen.getvalue()
        assert "\n" not in screen.getvalue(), "it leaves no line behind"
        assert threading.active_count() == before

    @pytest.mark.parametrize("why", ["pipe", "turned off", "short", "plain fit"])
    def test_silence(self, monkeypatch, why):
        screen, _ = watch(monkeypatch, quiet_seconds=1e9 if why == "short" else 0)
        screen.is_terminal = why != "pipe"
        monkeypatch.setenv("GPUSELECT_PROGRESS", "0" if why == "turned off" else "")
        lasso = gs.Lasso(0.01)
        (lasso if why == "plain fit" else gs.GridSearchCV(lasso, {"alpha": FOUR})).fit(X, y)
        assert screen.getvalue() == ""

    def test_a_comparison_has_one_bar(self, monkeypatch):
        _, bars = watch(monkeypatch)
        gs.compare({"a": gs.LogisticRegression(), "b": gs.RidgeClassifier()}, X, y)
        (places,) = bars
        assert pytest.approx(0.5) in places

    def test_a_selection_has_one_bar(self, monkeypatch):
        screen, bars = watch(monkeypatch)
        gs.select(X, y, candidates=[gs.RidgeClassifier()], cv=2, random_state=0)
        assert len(bars) == 1
        assert "Searching" not in screen.getvalue()


@pytest.mark.skipif(sys.platform == "win32", reason="needs pthread_kill")
class TestCtrlC:
    """No clock is read: each test shows that the work was cut short."""

    @pytest.fixture(autouse=True)
    def _leaves_no_thread(self, monkeypatch):
        monkeypatch.setattr(threads, "_UPDATES_WORTH_WATCHING", 0)
        before, handler = set(threading.enumerate()), signal.getsignal(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        yield
        signal.signal(signal.SIGINT, handler)
        for thread in set(threading.enumerate()) - before:
            if thread.is_alive():  # Ctrl-C met it as it started, so it has taken no work
                thread.join(60)
                assert not thread.is_alive()
        assert threads._shared.n_borrowed == 0

    def interrupt(self, monkeypatch, module, kernel, fit):
        """Press Ctrl-C as the kernel begins. Returns the arguments and result of each call."""
        fit()  # so that it is compiled
        real, calls, pressed = getattr(module, kernel), [], threading.Lock()

        def spy(*arguments):
            assert threading.current_thread() is not threading.main_thread()
            heard = threading.Event()
            halting.current_halt.get().stops[threading.get_ident()].append(heard.set)
            if pressed.acquire(blocking=False):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            assert halting.current_halt.get().is_given or heard.wait(60)
            halting.current_halt.get().give()  # which another thread may be partway through
            halting.current_halt.get().stops[threading.get_ident()].pop()
            calls.append((arguments, real(*arguments)))
            return calls[-1][1]

        monkeypatch.setattr(module, kernel, spy)
        with pytest.raises(KeyboardInterrupt):
            fit()
        assert 1 <= len(calls) <= 2
        return calls

    @pytest.mark.parametrize(
        "model",
        [
            gs.DecisionTreeClassifier(),
            gs.GridSearchCV(gs.RandomForestClassifier(50), {"max_features": [1, 2]}, n_jobs=2),
            gs.GridSearchCV(gs.AdaBoostRegressor(n_estimators=3, loss="square"), {}, n_jobs=2),
        ],
        ids=["tree", "forests", "adaboost"],
    )
    def test_trees_stop_growing(self, monkeypatch, model):
        calls = self.interrupt(monkeypatch, growth, "_grow_trees", lambda: model.fit(X, y))
        assert all(n_nodes == 0 for _, (n_nodes, _) in calls)

    @pytest.mark.parametrize("n_jobs", [1, 2])
    def test_a_crew_stops_together(self, monkeypatch, n_jobs):
        wide = rng.normal(size=(200, 200))
        model = gs.HistGradientBoostingRegressor(max_iter=3)
        monkeypatch.setattr("gpuselect.backend.resources.count_threads", lambda _: n_jobs)
        calls = self.interrupt(monkeypatch, boosting, "_boost", lambda: model.fit(wide, y))
        assert len(calls) == n_jobs
        assert (calls[0][0][3].raw == y.mean()).all(), "no tree was added"

    def test_coordinate_descent_stops(self, monkeypatch):
        calls = self.interrupt(
            monkeypatch, descent, "_descend_lanes", lambda: gs.Lasso(0.01).fit(X, y)
        )
        controls = calls[0][0][-4]
        assert controls[0, SWEEPS] == controls[0, SETTLED] == 0
