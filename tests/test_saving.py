"""Saved models come back whole, in this release and later ones, or give a clear error."""

import datetime as dt
import json
import os
import pickle
import subprocess
import sys
import warnings
import zipfile
from copy import deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import fbeta_score, get_scorer, get_scorer_names, make_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer, StandardScaler
from sklearn.svm import SVC

import gpuselect as gs
from gpuselect import ModelFileError, load, save
from gpuselect.saving.archive import FORMAT
from gpuselect.saving.names import STEADY
from tests.saved import AMOUNTS, FLAGS, FOLDER, KINDS, NUMBERS, answers_of, fit_models

KEPT = sorted(FOLDER.glob("format*/*.model"))


@pytest.fixture(scope="module")
def models():
    return fit_models()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def again(model, path, **options):
    save(model, path, **options)
    return load(path, **options)


def rewrite(path, member, old, new):
    """Change a member and its checksum, as an editor would."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old.encode() in members[member]
    members[member] = members[member].replace(old.encode(), new.encode())
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_every_kind_of_model_comes_back_the_same(models, path):
    for name, model in models.items():
        loaded = again(model, path)
        assert (type(loaded), answers_of(loaded)) == (type(model), answers_of(model)), name
        content = path.read_bytes()
        save(loaded, path)
        assert path.read_bytes() == content, name


def test_every_estimator_and_format_has_a_kept_file(models):
    estimators = {name for name in gs.__all__ if hasattr(getattr(gs, name), "fit")}
    assert estimators <= {type(model).__name__ for model in models.values()}
    assert {kept.parent.name for kept in KEPT} == {f"format{n + 1}" for n in range(FORMAT)}
    assert {kept.stem for kept in KEPT} == set(models)


@pytest.mark.parametrize("kept", KEPT, ids=lambda kept: f"{kept.parent.name}-{kept.stem}")
def test_a_kept_file_opens_whole_and_predicts_as_it_did(kept, models):
    model = load(kept)
    assert [name for name in vars(models[kept.stem]) if not hasattr(model, name)] == []
    assert repr(model)
    answers = answers_of(model)
    for method, expected in json.loads(kept.with_suffix(".json").read_text()).items():
        assert np.ravel(answers[method]).tolist() == pytest.approx(np.ravel(expected).tolist())


def test_a_loaded_search_can_be_read_and_run_again(models, path):
    search = models["RandomizedSearchCV"]
    loaded = again(search, path)
    assert pd.DataFrame(loaded.cv_results_).equals(pd.DataFrame(search.cv_results_))
    assert loaded.plan_ == search.plan_
    assert loaded.score(NUMBERS, AMOUNTS) == search.score(NUMBERS, AMOUNTS)
    assert clone(loaded).fit(NUMBERS, AMOUNTS).best_params_ == search.best_params_


def test_a_parameter_that_a_file_lacks_has_its_default(path):
    save(gs.Ridge(alpha=3), path)
    rewrite(path, "model.json", ',"device":"auto"', "")
    assert load(path).get_params() == gs.Ridge(alpha=3).get_params()


def test_another_release_of_scikit_learn_warns_of_what_no_kept_file_holds(path):
    for model in SVC(), StandardScaler():
        save(model, path)
        rewrite(path, "model.json", sklearn.__version__, "1.0")
        with warnings.catch_warnings(record=True, action="always") as caught:
            load(path)
        assert len(caught) == isinstance(model, SVC)


def test_the_kept_files_hold_every_class_that_loads_without_that_warning():
    held = "".join(zipfile.Path(kept, "model.json").read_text() for kept in KEPT)
    assert [name for name in STEADY if f'"{name}"' not in held] == []


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(2),
        HistGradientBoostingClassifier(max_iter=2),
        KNeighborsClassifier(),
        make_pipeline(SplineTransformer(), FunctionTransformer(expit), SVC()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_estimators_come_back_the_same(model, path):
    assert answers_of(again(model.fit(NUMBERS, KINDS), path)) == answers_of(model)


def test_the_values_that_parameters_and_labels_take_come_back_the_same(path):
    values = [
        {(1, "a"): {2**70}, None: frozenset([np.inf]), True: b"\xff"},
        [np.float32(0.1), np.str_("é"), np.datetime64("2020-01-02"), np.float64, np.dtype("i2")],
        [slice(1, None), range(3), Path("a/b"), partial(np.clip, min=0)],
        [dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, tzinfo=dt.UTC), dt.timedelta(1, 2)],
        [pd.Index(["a", "b"]), pd.Series([1.5], ["a"]), pd.Timestamp(2020, 1, 2), pd.NA],
        [
            np.array([[1, 2], "a", None], object),
            np.ma.array([1, 2], mask=[0, 1]),
            pd.Interval(0, 1),
        ],
        [sparse.csc_array(np.eye(2)), make_scorer(fbeta_score, beta=2, greater_is_better=False)],
    ]
    assert repr(again(values, path)) == repr(values)
    for random in np.random.RandomState(1), np.random.default_rng(1):
        assert again(random, path).normal() == random.normal()


def test_a_model_fitted_on_a_gpu_loads_without_cupy(gpu_backend, path):
    X = gpu_backend.put(NUMBERS[:8])
    kinds = gs.RandomForestClassifier(2), gs.HistGradientBoostingClassifier(max_iter=1)
    fitted = [model.set_params(device="cuda").fit(X, FLAGS[:8]) for model in kinds]
    save(fitted, path)
    script = (
        "import sys; sys.modules['cupy'] = None; import gpuselect, numpy; "
        "print([m.predict_proba(numpy.eye(3)).tolist() for m in gpuselect.load(sys.argv[1])])"
    )
    output = subprocess.check_output([sys.executable, "-c", script, path], cwd=FOLDER.parents[1])
    np.testing.assert_allclose(json.loads(output), [m.predict_proba(np.eye(3)) for m in fitted])


class Scale(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.largest_ = X.max()
        return self

    def transform(self, X):
        return X / self.largest_


def cube(X):
    return X**3


def test_a_users_code_must_be_trusted_at_both_ends(path):
    model = make_pipeline(Scale(), FunctionTransformer(cube), gs.Ridge()).fit(NUMBERS, AMOUNTS)
    with pytest.raises(TypeError, match=r"holds Scale, cube.*trusted="):
        save(model, path)
    assert not path.exists()
    assert answers_of(again(model, path, trusted=[Scale, cube])) == answers_of(model)
    with pytest.raises(ModelFileError, match=r"needs cube.*trusted="):
        load(path, trusted=[Scale])


def test_what_could_not_be_loaded_is_not_saved(path):
    step, loop = FunctionTransformer(lambda X: X), {}
    loop["self"] = loop
    splits = gs.Bootstrap().split(NUMBERS)
    for thing, cause in (step, "named function"), (splits, "with a list"), (loop, "holds itself"):
        with pytest.raises(TypeError, match=cause):
            save(thing, path, trusted=[step.func])


def test_every_scorer_and_its_routing_come_back(path):
    scorers = list(map(get_scorer, get_scorer_names()))
    assert repr(again(scorers, path)) == repr(scorers)
    with sklearn.config_context(enable_metadata_routing=True):
        ridge = gs.Ridge().set_fit_request(sample_weight="w")
        for thing in scorers[0].set_score_request(sample_weight="w"), ridge:
            assert repr(again(thing, path).get_metadata_routing()) == repr(
                thing.get_metadata_routing()
            )


@pytest.mark.parametrize("name", ["builtins.print", "numpy.load", "gpuselect.save", "this.s"])
def test_a_name_that_is_not_listed_is_neither_imported_nor_called(name, path):
    save(gs.Ridge(), path)
    rewrite(path, "model.json", "gpuselect.Ridge", name)
    with pytest.raises(ModelFileError, match=f"needs {name}"):
        load(path)
    assert "this" not in sys.modules


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps([1]), b"PK\3\4" + bytes(99)])
def test_a_foreign_file_is_refused(content, path):
    path.write_bytes(content)
    with pytest.raises(ModelFileError, match="not a model that gpuselect saved"):
        load(path)


def test_a_newer_format_is_refused(path):
    save(gs.Ridge(), path)
    rewrite(path, "gpuselect.json", f'"format":{FORMAT}', f'"format":{FORMAT + 1}')
    with pytest.raises(ModelFileError, match=rf"format {FORMAT + 1}.*Upgrade"):
        load(path)


def test_a_file_that_is_cut_short_or_damaged_never_gives_another_model(models, path):
    save(models["RandomForestClassifier"], path)
    whole = path.read_bytes()
    for size in range(64, len(whole), 97):
        path.write_bytes(whole[:size])
        with pytest.raises(ModelFileError, match="cut short"):
            load(path)
    for place in range(0, len(whole), 13):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x14]) + whole[place + 1 :])
        try:
            loaded = load(path)
        except ModelFileError:
            continue
        save(loaded, path)  # the damage was to a part of the archive that holds nothing
        assert path.read_bytes() == whole


@pytest.mark.parametrize(
    ("cause", "array", "place", "value"),
    [
        ("children", lambda forest: forest.link, 0, 999 << 32),
        ("children", lambda forest: forest.link, 1, -1 << 32),
        ("children", lambda forest: forest.threshold, -1, 0),
        ("features", lambda forest: forest.link, 0, 1 << 32 | 2 * 3),
        ("roots", lambda forest: forest.roots, -1, 999),
        ("categories", lambda forest: forest.known, 1, np.arange(999.0)),
        ("shares", lambda forest: forest.value.size, -1, 999),
        ("classes", lambda forest: forest.value.classes, 0, 3),
        ("sizes", vars, "gain", np.zeros(1)),
    ],
)
def test_trees_that_a_walk_would_leave_are_refused(cause, array, place, value, models, path):
    forest, committee = deepcopy((models["RandomForestClassifier"], models["AdaBoostClassifier"]))
    for model, trees in (forest, forest._forest), (committee, committee._chain.members):
        array(trees)[place] = value
        save(make_pipeline(model), path)
        with pytest.raises(ModelFileError, match=f"impossible {cause}"):
            load(path)


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_full_disk_or_a_kill_while_writing_leaves_the_old_file(path):
    save(["old"], path)
    script = """if True:
        import os, resource, signal, sys, numpy, gpuselect
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
        try:
            gpuselect.save(numpy.ones(2**20), sys.argv[1])
        except OSError as error:
            print(error.strerror, os.listdir(os.path.dirname(sys.argv[1])), flush=True)
        signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
        gpuselect.save(numpy.ones(2**20), sys.argv[1])
    """
    command = [sys.executable, "-c", script, path]
    result = subprocess.run(command, cwd=FOLDER.parents[1], capture_output=True, text=True)
    assert (result.stdout, result.returncode) == ("File too large ['model']\n", -9)
    assert load(path) == ["old"]
