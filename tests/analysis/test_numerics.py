"""What must not change the features, and what must be refused."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from pfa_gym.analysis import PFA, SFA, Fourier, RadialBasis, SingleComponentPFA
from tests.analysis.oracles import cut, mixed

EPISODES = cut(np.round(mixed(1500, 1) * 100), 20, 200)
FRESH = np.round(mixed(1500, 1)[:100] * 90)

CHANGES = {
    "units": lambda x: x * [1e-12, 1e12, 1, 7e-3],
    "offset": lambda x: x + np.array([1e9, -1e6, 0, 0.1]),
    "constant": lambda x: np.column_stack([np.full(len(x), 0.1), x, np.zeros(len(x))]),
    "duplicated": lambda x: np.column_stack([x[:, 0], x, -3 * x[:, 2]]),
    "dependent": lambda x: np.column_stack([x, x @ [0.3, -2, 1, 5] + 4]),
    "integer": lambda x: x.astype(np.int16),
    "float32": lambda x: x.astype(np.float32),
}


@pytest.mark.parametrize(
    "estimator",
    [PFA(3), SFA(3), PFA(refine=True), PFA("auto", horizon="auto"), SingleComponentPFA()]
    + [PFA(expansion=each) for each in ("quadratic", "legendre", Fourier(30), RadialBasis(30))]
    + [SFA(expansion="cubic")],
    ids=str,
)
def test_features_and_signs_ignore_the_form_of_the_input(estimator):
    expected = clone(estimator).fit(EPISODES).transform(FRESH)
    for name, change in CHANGES.items():
        fitted = clone(estimator).fit([change(episode) for episode in EPISODES])
        assert_allclose(fitted.transform(change(FRESH)), expected, atol=1e-5, err_msg=name)
    for episodes in (EPISODES[::-1], [FRESH[:0], FRESH[:1] + 1e4, *EPISODES, FRESH[:0]]):
        assert_allclose(clone(estimator).fit(episodes).transform(FRESH), expected, atol=1e-5)


def test_unsigned_input_does_not_wrap_around():
    rows = np.clip(mixed(500) * 20 + 60, 0, 255).astype(np.uint8)
    for estimator in (SFA(), PFA(expansion="quadratic")):
        assert_allclose(
            estimator.fit_transform(rows), estimator.fit_transform(1.0 * rows), atol=1e-8
        )


def test_rounding_errors_are_not_features():
    rows = mixed(500, 0) + 1000
    dependent = np.column_stack([rows, rows.sum(axis=1)]).astype(np.float32)
    jitter = np.column_stack([rows, np.where(np.arange(500) < 250, 0.3, 0.1 + 0.2)])
    for padded in (dependent, jitter):
        with pytest.raises(ValueError, match="rank of 3"):
            SFA(4).fit(padded)
        for estimator in (SFA(), SFA(expansion="quadratic"), SFA(expansion="legendre")):
            assert_allclose(
                estimator.fit_transform(padded), estimator.fit_transform(rows), atol=0.02
            )


def spoiled(value):
    rows = mixed(100)
    rows[40, 3] = value
    return rows


@pytest.mark.parametrize("estimator", [PFA(3), SFA(3)], ids=str)
@pytest.mark.parametrize(
    ("X", "keywords", "message"),
    [
        (spoiled(np.nan), {}, "NaN, first in row 40, column 3. Fill"),
        ([mixed(50), spoiled(-np.inf)], {}, "Episode 1 of X contains infinity"),
        (spoiled(1e200), {}, "too large to square. Rescale"),
        ([mixed(50), mixed(50, 5)], {}, "ragged: episode 1"),
        ([[1.0, 2.0], [3.0]], {}, "ragged: its rows"),
        (np.full((100, 4), 0.1), {}, "constant.*Record"),
        (mixed(30, 50), {}, "Too few samples for the width: 53 columns.*Record more"),
        ([mixed(100)[:1]] * 50, {}, "every episode is too short"),
        (mixed(100)[:, [0, 1, 0, 1]], {}, "rank of 2.*at most 2"),
        (mixed(100), {"actions": np.ones(99)}, "one row for each row"),
        (mixed(100), {"actions": np.ones(101)}, "one row for each row"),
        (mixed(100), {"actions": spoiled(np.nan)}, "actions contains NaN"),
        (mixed(100), {"actions": ["left"] * 100}, "One-hot"),
        ([mixed(50)] * 2, {"actions": np.ones(100)}, "one array of actions for each episode"),
        ([mixed(50)] * 2, {"actions": [np.ones(50), np.ones((50, 2))]}, "same action columns"),
        ([mixed(50)] * 2, {"episode_ids": [0, 1]}, "Leave out episode_ids"),
        (mixed(100), {"episode_ids": [0, 1]}, "each of the 100 rows"),
        (np.zeros((5, 100_000)), {}, "limit is 16 GB"),
    ],
)
def test_bad_data_are_refused_with_cause_and_remedy(estimator, X, keywords, message):
    with pytest.raises(ValueError, match=message):
        estimator.fit(X, **keywords)


@pytest.mark.parametrize("expansion", ["quadratic", "legendre", "fourier", "rbf"])
def test_an_expansion_does_not_hide_bad_data(expansion):
    with pytest.raises(ValueError, match="constant"):
        PFA(expansion=expansion).fit(np.full((100, 4), 0.1))
    with pytest.raises(ValueError, match="rank of 1"):
        PFA(expansion=expansion).fit(np.random.default_rng(0).integers(2, size=(300, 1)))


@pytest.mark.parametrize(
    "settings",
    [
        {"n_components": 0},
        {"n_components": 2.0},
        {"order": True},
        {"order": "best"},
        {"horizon": -1},
        {"lag": "auto"},
        {"refine": "no"},
        {"expansion": "quartic"},
        {"expansion": RadialBasis},
    ],
    ids=str,
)
def test_bad_settings_are_refused_by_name(settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} must be"):
        PFA(**settings).fit(mixed(100))
