"""The estimators as scikit-learn's users meet them."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from pfa_gym.analysis import PFA, SFA, GeneralPFA, SingleComponentPFA
from tests.analysis.oracles import cut, driven, mixed

BOTH = pytest.mark.parametrize("kind", [PFA, SFA])
NEEDS_HISTORY = {"check_methods_sample_order_invariance", "check_methods_subset_invariance"}


def with_sines(rows):
    return np.hstack([rows, np.sin(rows)])


@pytest.mark.parametrize("kind", [PFA, SFA, GeneralPFA, SingleComponentPFA])
def test_check_estimator_fails_only_where_predict_needs_history(kind):
    results = check_estimator(kind(), on_fail=None, on_skip=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert failed == (set() if kind is SFA else NEEDS_HISTORY)


@BOTH
@pytest.mark.parametrize("expansion", [None, "quadratic", "rbf"])
def test_features_are_white_and_reconstruct_as_well_as_least_squares(kind, expansion):
    rows = mixed(1000, 1)
    estimator = pickle.loads(pickle.dumps(kind(3, expansion=expansion).fit(rows)))
    features = estimator.transform(rows)
    assert_allclose(features.mean(axis=0), 0, atol=1e-8)
    assert_allclose(features.T @ features / 1000, np.eye(3), atol=1e-7)
    best = LinearRegression().fit(features, rows).predict(features)
    assert_allclose(estimator.inverse_transform(features), best, atol=1e-6)
    assert hasattr(estimator, "components_") == (expansion is None)


def test_components_and_mean_give_the_features():
    rows = mixed(500)
    pfa = PFA().fit(rows)
    assert_allclose((rows - pfa.mean_) @ pfa.components_.T, pfa.transform(rows), atol=1e-12)


def test_every_form_of_episodes_gives_the_same_result_in_that_form():
    rows, actions, _ = driven(600)
    cube, taken = rows.reshape(3, 200, -1), actions.reshape(3, 200, -1)
    pfa = PFA().fit(list(cube), actions=list(taken))
    expected = np.stack([pfa.predict(x, actions=u) for x, u in zip(cube, taken, strict=True)])
    interleaved = np.arange(600).reshape(3, 200).T.ravel()
    ids = np.repeat(["c", "a", "b"], 200)
    flat = expected.reshape(600, 2)
    for X, U, labels, result in [
        (cube, taken, None, expected),
        (cube.tolist(), taken.tolist(), None, list(expected)),
        (rows.tolist(), actions, ids, flat),
        (rows[interleaved], actions[interleaved], ids[interleaved], flat[interleaved]),
    ]:
        fitted = PFA().fit(X, actions=U, episode_ids=labels)
        predicted = fitted.predict(X, actions=U, episode_ids=labels)
        assert type(predicted) is type(fitted.inverse_transform(predicted)) is type(result)
        assert_allclose(predicted, result, atol=1e-9)


@BOTH
def test_data_frames_keep_their_names_and_index(kind):
    frame = pd.DataFrame(mixed(400), columns=list("abcdefg"), index=np.arange(400) + 7)
    estimator = kind().set_output(transform="pandas").fit([frame[:200], frame[200:]])
    features = estimator.transform(frame)
    assert list(features.columns) == [f"{kind.__name__.lower()}{i}" for i in range(2)]
    assert_array_equal(features.index, frame.index)
    with pytest.raises(ValueError, match="feature names"):
        estimator.transform(frame[list("bacdefg")])
    with pytest.raises(ValueError, match="feature names"):
        kind().fit([frame, frame[list("bacdefg")]])


def test_a_search_over_a_pipeline_routes_the_actions():
    rows, actions, _ = driven(1500)
    pipeline = make_pipeline(StandardScaler(), PFA(3))
    search = GridSearchCV(
        pipeline, {"pfa__order": [1, 2]}, cv=TimeSeriesSplit(3), error_score="raise"
    )
    with config_context(enable_metadata_routing=True):
        search.fit(rows, actions=actions)
    assert search.best_params_ == {"pfa__order": 2}
    assert search.best_score_ > 0.9
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        GridSearchCV(PFA(), {}, cv=TimeSeriesSplit(2), error_score="raise").fit(
            rows, actions=actions
        )


def test_sfa_can_be_searched_and_episodes_can_be_groups():
    search = GridSearchCV(SFA(), {"n_components": [5, 1]}, cv=TimeSeriesSplit(3)).fit(mixed())
    assert search.best_params_ == {"n_components": 1}
    rows, ids = np.vstack(cut(mixed(), 5, 5)), np.arange(3000) // 5
    with config_context(enable_metadata_routing=True):
        params = {"episode_ids": ids, "groups": ids}
        assert cross_val_score(PFA(1), rows, cv=GroupKFold(3), params=params).min() > 0.95


def test_scores_are_the_predicted_share_on_the_data_given():
    train, test = np.split(mixed(), 2)
    pfa, sfa = PFA().fit(train), SFA(1).fit(train)
    features = pfa.transform(test)[2:]
    missed = np.sum((features - pfa.predict(test)[1:-1]) ** 2, axis=0)
    assert_allclose(pfa.score(test), np.mean(1 - missed / np.sum(features**2, axis=0)))
    slow = sfa.transform(test)[:, 0]
    assert_allclose(sfa.score(test), np.corrcoef(slow[1:], slow[:-1])[0, 1], atol=1e-3)
    assert pfa.score(np.random.default_rng(0).permutation(test)) < 0


def test_predict_follows_a_plan_and_then_the_mean_action():
    rows, actions, _ = driven(500)
    pfa = PFA().fit(rows, actions=actions)
    planned = pfa.predict(rows[:100], actions=actions[:105], steps=6)[-1]
    assert_allclose(planned, pfa.transform(rows)[105], atol=0.3)
    resting = np.vstack([actions[:100], np.tile(actions.mean(axis=0), (5, 1))])
    unplanned = pfa.predict(rows[:100], actions=actions[:100], steps=6)
    assert_allclose(unplanned, pfa.predict(rows[:100], actions=resting, steps=6), atol=1e-10)


@pytest.mark.parametrize(
    "estimator",
    [PFA(3), SFA(3), PFA(lag=2), PFA(refine=True), SingleComponentPFA()]
    + [kind(expansion=each) for kind in (PFA, SFA) for each in ("quadratic", "cubic", with_sines)],
    ids=lambda each: repr(each).split(" at 0x")[0],
)
@pytest.mark.parametrize("n_rows", [150, 6000])  # the first is too few for a whole polynomial
def test_partial_fit_equals_fit_inside_and_outside_the_explored_range(estimator, n_rows):
    rows = mixed(n_rows, 2)
    episodes = cut(rows, 1, n_rows // 10)
    episodes[0] = episodes[0] * [1, 1, 0, 1, 1]  # a column that only moves later
    whole, streamed = clone(estimator).fit(episodes), clone(estimator)
    for episode in episodes:
        reused = episode.copy()
        streamed.partial_fit(reused)
        reused[:] = np.nan
    probe = np.vstack([rows[:50], 10 * rows[:50]])
    features = whole.transform(probe)
    assert_allclose(streamed.transform(probe), features, atol=1e-4)
    assert_allclose(
        streamed.inverse_transform(features), whole.inverse_transform(features), atol=1e-4
    )


def test_partial_fit_goes_on_from_fit_and_survives_a_refused_episode():
    rows, actions, _ = driven(900)
    rows, actions = np.split(rows, 3), np.split(actions, 3)
    pfa = PFA().fit(rows[0], actions=actions[0]).partial_fit(rows[1], actions=actions[1])
    assert pfa.errors_.shape == (2,)
    with pytest.raises(ValueError, match="2 columns of actions, but got 0"):
        pfa.partial_fit(rows[2])
    with pytest.raises(ValueError, match="parameters have changed"):
        pfa.set_params(order=3).partial_fit(rows[2], actions=actions[2])
    pfa.set_params(order=2).partial_fit(rows[2], actions=actions[2])
    assert_allclose(pfa.errors_, PFA().fit(rows, actions=actions).errors_, atol=1e-10)


def test_partial_fit_says_when_it_has_seen_too_little():
    with pytest.raises(NotFittedError, match="Too few samples"):
        PFA().partial_fit(mixed(10)).transform(mixed(10))


@pytest.mark.parametrize(
    "estimator",
    [PFA(expansion="rbf"), SFA(expansion="legendre"), PFA(expansion="cubic"), PFA("auto")],
)
def test_partial_fit_refuses_what_needs_all_the_rows(estimator):
    with pytest.raises(ValueError, match="Call fit"):
        estimator.partial_fit(mixed(100, 30))


def peak(work):
    tracemalloc.start()
    work()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def test_memory_does_not_grow_with_the_rows():
    episode = mixed(10_000, 17)

    def stream(n):
        pfa = PFA()
        for _ in range(n):
            pfa.partial_fit(episode)

    assert peak(lambda: stream(20)) < 1.05 * peak(lambda: stream(2))
    rows = np.tile(episode.astype(np.float32), (50, 1))
    assert peak(lambda: PFA().fit(rows)) < rows.nbytes / 4


@pytest.mark.parametrize("kind", [PFA, SFA])
def test_pandas_output_is_a_frame_for_each_episode(kind):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
    episodes = [frame[:100], frame[100:]]
    frames = kind().set_output(transform="pandas").fit_transform(episodes)
    for features, plain, episode in zip(
        frames, kind().fit_transform(episodes), episodes, strict=True
    ):
        assert features.index.equals(episode.index)
        assert list(features) == [f"{kind.__name__.lower()}{i}" for i in range(2)]
        np.testing.assert_array_equal(features, plain)


def test_actions_are_matched_by_name():
    rng = np.random.default_rng(0)
    actions = pd.DataFrame(rng.normal(size=(300, 2)), columns=["push", "idle"])
    X = np.column_stack([np.roll(actions["push"], 1), rng.normal(size=300)])
    swapped = actions[["idle", "push"]]
    pfa = PFA(1).fit([X[:150], X[150:]], actions=[actions[:150], swapped[150:]])
    assert pfa.score(X, actions=swapped) == pfa.score(X, actions=actions) > 0.999
    with pytest.raises(ValueError, match="has no column 'push'"):
        pfa.predict(X, actions=actions.rename(columns={"push": "pull"}))
