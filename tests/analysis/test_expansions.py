"""The expansions: their values, their reach, and their behaviour beyond the explored range."""

from dataclasses import dataclass, fields

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import eval_legendre, softmax
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.preprocessing import PolynomialFeatures

from pfa_gym.analysis import PFA, SFA, Expansion, Fourier, Legendre, Polynomial, RadialBasis
from pfa_gym.analysis.expansions.bases import LegendreProducts, Monomials, RadialBumps
from pfa_gym.analysis.expansions.families import NAMED_EXPANSIONS
from pfa_gym.analysis.stages import STAGE_KINDS, Clip, apply_stages
from tests.analysis.oracles import degrees, mixed, resonator

ROWS = np.random.default_rng(0).uniform(-1, 1, (200, 3))
T = np.linspace(0, 2 * np.pi, 3000)
HIDDEN_SINE = np.column_stack([np.sin(T) + np.cos(41 * T) ** 2, np.cos(41 * T)])


@pytest.mark.parametrize("degree", [1, 2, 5])
def test_products_equal_their_definitions(degree):
    peer = PolynomialFeatures(degree, include_bias=False).fit(ROWS)
    assert_allclose(Monomials(degree)(ROWS), peer.transform(ROWS))
    legendre = eval_legendre(peer.powers_, ROWS[:, None]).prod(axis=2)
    assert_allclose(LegendreProducts(degree)(ROWS), legendre, atol=1e-12)


def test_kernels_equal_their_definitions():
    distances = euclidean_distances(1e3 * ROWS[:5], ROWS, squared=True)
    assert_allclose(RadialBumps(ROWS, 30.0)(1e3 * ROWS[:5]), softmax(-distances / 1800, axis=1))
    cosines = apply_stages(Fourier(5000, smoothness=0.5).fit(ROWS, 0), ROWS)
    assert_allclose(cosines @ cosines.T / 2500, rbf_kernel(ROWS, gamma=1 / 1.5), atol=0.07)


@pytest.mark.parametrize("name", NAMED_EXPANSIONS)
def test_each_finds_a_nonlinear_source_and_stays_tame_far_away(name):
    sfa = SFA(1, name).fit(HIDDEN_SINE)
    assert degrees(sfa.transform(HIDDEN_SINE), np.sin(T)[:, None]) < 10
    far = np.random.default_rng(0).normal(size=(500, 2)) * np.logspace(0, 100, 500)[:, None]
    assert np.abs(sfa.transform(far)).max() < 5


@pytest.mark.parametrize("expansion", [*NAMED_EXPANSIONS, np.exp])
def test_features_are_bounded_in_corners_that_correlated_input_never_reached(expansion):
    rows = mixed(1000, 0)[:, :2] @ [[1, 1], [0, 0.01]]
    anywhere = np.random.default_rng(0).normal(0, 1000, (500, 2))
    assert np.abs(PFA(expansion=expansion).fit(rows).transform(anywhere)).max() <= np.sqrt(1000)


@pytest.mark.parametrize("kind", [PFA, SFA])
def test_wide_input_is_reduced_by_the_method_itself(kind):
    rng = np.random.default_rng(0)
    source = resonator(rng, 2000, 0.95, 0.05)
    rows = np.column_stack([0.01 * source, rng.normal(size=(2000, 60))]) @ rng.normal(size=(61, 61))
    fitted = kind(2, expansion="quadratic").fit(rows)
    assert len(fitted.stages_[-2].matrix) <= 2000 // 7
    assert degrees(fitted.transform(rows), np.column_stack([source, source**2])) < 10


@pytest.mark.parametrize("kind", [PFA, SFA])
@pytest.mark.parametrize(("n_sources", "n_expanded"), [(2, 4), (8, 8), (30, 12)])
def test_a_wide_expansion_is_only_for_predictable_inputs(kind, n_sources, n_expanded, monkeypatch):
    monkeypatch.setattr("pfa_gym.analysis.expansions.fitting.MAX_WIDTH", 100)
    monkeypatch.setattr("pfa_gym.analysis.estimators.incremental._WIDTH_WITHOUT_EVIDENCE", 15)
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 50))
    rows[1:, :n_sources] += rows[:-1, :n_sources]
    fitted = kind(2, expansion="quadratic").fit(rows)
    assert fitted.stages_[0].matrix.shape == (50, n_expanded)


def test_max_inputs_limits_what_is_expanded():
    sfa = SFA(expansion=Polynomial(3, max_inputs=2)).fit(mixed())
    assert len(sfa.stages_[-2].matrix) == 9


def test_legendre_reaches_degrees_that_monomials_cannot():
    walk = np.abs((np.cumsum(np.random.default_rng(0).normal(0, 0.05, 20_000)) % 2) - 1)[:, None]
    features = SFA(30, Legendre(30)).fit_transform(walk)
    assert degrees(features[:, :3], np.cos(np.pi * walk * [1, 2, 3])) < 15
    with pytest.raises(ValueError, match="rank"):
        SFA(30, Polynomial(30)).fit(walk)


@pytest.mark.parametrize("kind", [Fourier, RadialBasis])
def test_the_seed_decides_a_random_expansion(kind):
    first, again, other = (SFA(2, kind(20, seed=s)).fit_transform(ROWS) for s in (1, 1, 2))
    assert_array_equal(first, again)
    assert np.abs(first - other).max() > 0.01


def test_centres_never_outnumber_distinct_rows():
    grid = np.random.default_rng(0).integers(3, size=(5000, 2)).astype(float)
    assert len(RadialBasis(50).fit(grid, 0)[0].centres) == 9


@pytest.mark.parametrize("name", NAMED_EXPANSIONS)
def test_fitted_stages_are_plain_data(name):
    sfa = SFA(expansion=name).fit(ROWS)
    rebuilt = []
    for stage in sfa.stages_:
        values = {field.name: getattr(stage, field.name) for field in fields(stage)}
        assert {type(value) for value in values.values()} <= {np.ndarray, int, float}
        rebuilt.append(STAGE_KINDS[stage.kind](**values))
    assert_array_equal(apply_stages(rebuilt, ROWS), sfa.transform(ROWS))


def test_a_users_function_gets_the_inputs_own_units():
    angle = (0.3 * np.arange(500) % (2 * np.pi))[:, None]
    pfa = PFA(order=1, expansion=lambda x: np.hstack([x, np.cos(x), np.sin(x)])).fit(angle)
    assert pfa.errors_.max() < 1e-3


def test_a_users_expansion_is_fitted_on_standardised_rows():
    @dataclass(frozen=True)
    class Winsorised(Expansion):
        def fit(self, rows, widest):
            return (Clip(float(np.quantile(rows, 0.9))),)

    rows = mixed(500)
    standard = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    limit = np.quantile(standard, 0.9)
    expected = SFA().fit_transform(np.clip(standard, -limit, limit))
    assert_allclose(SFA(expansion=Winsorised()).fit_transform(rows), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Polynomial(0), "degree must be"),
        (lambda: RadialBasis(10**6), "n_functions must be"),
        (lambda: Fourier(smoothness=0), "smoothness must be"),
        (lambda: SFA(expansion=np.ravel).fit(ROWS), "Return a 2-D array"),
        (lambda: SFA(expansion=lambda x: x * np.nan).fit(ROWS), "returned NaN"),
    ],
)
def test_bad_expansions_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()
