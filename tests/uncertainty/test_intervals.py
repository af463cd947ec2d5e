from dataclasses import astuple, replace

import numpy as np
import pytest

from rwnn.uncertainty.intervals import fit_intervals


def calibrated(X, held_out, y, weights=None, groups=None, is_code=None, optimism=0):
    return fit_intervals(
        X,
        np.zeros(X.shape[1], bool) if is_code is None else is_code,
        held_out,
        y,
        np.ones(len(y)) if weights is None else weights,
        np.arange(len(y)) if groups is None else groups,
        optimism,
    )


def sample(rng, rows, spread=lambda X: 1, inputs=4):
    X = rng.normal(size=(rows, inputs))
    return X, 2 * X[:, 0], 2 * X[:, 0] + spread(X) * rng.normal(size=rows)


def covered(intervals, X, fit, y, level=0.9):
    lower, upper = intervals.bounds(X, fit, level)
    return (lower <= y) & (y <= upper)


def by_fifth(hits, key):
    return np.array([part.mean() for part in np.array_split(hits[np.argsort(key)], 5)])


def width(intervals, X, fit):
    lower, upper = intervals.bounds(np.array(X, float), np.array(fit, float), 0.9)
    return upper - lower


def winkler(lower, upper, y):
    return np.mean(upper - lower + 20 * (np.maximum(lower - y, 0) + np.maximum(y - upper, 0)))


@pytest.mark.parametrize("bias", [0, 1.5])
def test_prices_are_covered_in_each_fifth_even_where_predictions_are_negative(bias):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24_000, 3))
    y = np.exp(X[:, 0] + 0.3 * rng.normal(size=len(X)))
    fit = 1.7 + bias * X[:, 0] * 1.3 if bias else np.exp(X[:, 0])
    intervals = calibrated(X[:4000], fit[:4000], y[:4000])
    assert by_fifth(covered(intervals, X, fit, y), fit) == pytest.approx(0.9, abs=0.05)
    lower, upper = intervals.bounds(X, fit, 0.9)
    assert (lower >= 0).all() and (lower <= fit.clip(min=0)).all() and (fit <= upper).all()


def test_the_width_follows_an_input_that_is_found_among_many_with_missing_values():
    rng = np.random.default_rng(1)
    X, fit, y = sample(rng, 6000, lambda X: 0.5 + np.abs(X[:, 150]), inputs=200)
    key = X[:, 150].copy()
    X[rng.random(X.shape) < 0.02] = np.nan
    intervals = calibrated(X[:2000], fit[:2000], y[:2000])
    assert intervals.columns.tolist() == [150]
    assert by_fifth(covered(intervals, X, fit, y), key) == pytest.approx(0.9, abs=0.05)


def test_level_codes_are_ignored():
    X, fit, y = sample(np.random.default_rng(2), 1000, lambda X: np.exp(X[:, 1]))
    intervals = calibrated(X, fit, y, is_code=np.arange(4) == 1)
    assert np.array_equal(width(intervals, X, fit), width(intervals, X * [1, 99, 1, 1], fit))


def test_the_skew_follows_the_row():
    rng = np.random.default_rng(3)
    X = rng.choice([-1.0, 1.0], size=(4000, 1))
    fit = rng.normal(size=4000)
    y = fit + X[:, 0] * (rng.lognormal(size=4000) - 1)
    lower, upper = calibrated(X, fit, y).bounds(np.array([[-1.0], [1.0]]), np.zeros(2), 0.9)
    assert -lower[0] > 2 * upper[0] and upper[1] > -2 * lower[1]


def test_the_long_tail_grows_faster_with_the_level():
    rng = np.random.default_rng(4)
    y = rng.lognormal(size=5000) - 1.6
    intervals = calibrated(np.empty((5000, 0)), np.zeros(5000), y)
    lower, upper = np.hstack([intervals.bounds(np.empty((1, 0)), np.zeros(1), p) for p in (0.9, 0.99)])
    assert upper[1] / upper[0] > 1.5 * lower[1] / lower[0]


def test_constant_noise_costs_no_more_than_a_constant_width():
    X, fit, y = sample(np.random.default_rng(5), 11_000, inputs=30)
    radius = np.quantile(np.abs(y - fit)[:1000], 0.9)
    bounds = calibrated(X[:1000], fit[:1000], y[:1000]).bounds(X, fit, 0.9)
    assert winkler(*bounds, y) < 1.01 * winkler(fit - radius, fit + radius, y)


def test_the_residual_is_not_read_from_a_leave_one_out_mean():
    y = np.random.default_rng(6).normal(size=5000)
    held_out = (y[:500].sum() - y[:500]) / 499
    intervals = calibrated(np.empty((500, 0)), held_out, y[:500])
    assert covered(intervals, np.empty((5000, 0)), np.full(5000, y[:500].mean()), y).mean() > 0.87


def test_intervals_widen_outside_the_ranges_and_at_unusual_combinations():
    rng = np.random.default_rng(7)
    X = rng.uniform(-1, 1, size=(1000, 3))
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    X[:, 2] = X[:, 2] > 0
    intervals = calibrated(X, X[:, 0], X[:, 0] + rng.normal(size=1000))
    usual = width(intervals, [[0, 0, 0]], [0])
    assert width(intervals, [[0.8, 0.8, 1]], [0.8]) == pytest.approx(usual, rel=0.1)
    assert (width(intervals, [[0.8, -0.8, 0], [0, 0, 5], [0, 0, 0]], [0, 0, 20]) > 3 * usual).all()


@pytest.mark.parametrize("rows", [10, 20, 40])
def test_small_samples_keep_the_guarantee(rows):
    rng = np.random.default_rng(rows)
    fresh = sample(rng, 300)
    coverage = np.mean([covered(calibrated(*sample(rng, rows)), *fresh).mean() for _ in range(60)])
    assert 0.89 < coverage < 0.95


def test_the_allowance_for_tuning_fades_with_the_number_of_units():
    X, fit, y = sample(np.random.default_rng(8), 30)
    default = fit_intervals(X, np.zeros(4, bool), fit, y, np.ones(30), np.arange(30))
    assert width(default, X, fit) == pytest.approx(1.1 * width(calibrated(X, fit, y), X, fit))


@pytest.mark.parametrize("power", [-0.5, 0.5])
def test_weights_leave_both_populations_covered(power):
    rng = np.random.default_rng(9)
    X, weights = np.empty((20_000, 0)), rng.lognormal(size=20_000)
    fit, y = np.zeros(20_000), weights**power * rng.normal(size=20_000)
    hits = covered(calibrated(X[:8000], fit[:8000], y[:8000], weights[:8000]), X, fit, y)
    assert min(hits.mean(), np.average(hits, weights=weights)) == pytest.approx(0.9, abs=0.02)


def test_copies_of_a_row_count_by_their_frequency():
    rng = np.random.default_rng(17)
    X = rng.integers(0, 200, (10_000, 1))
    fit = 2 + 0.03 * X[:, 0]
    y = 1.0 * rng.poisson(fit)
    groups = np.unique(100 * X[:, 0] + y, return_inverse=True)[1]
    intervals = calibrated(1.0 * X, fit, y, groups=rng.permutation(groups.max() + 1)[groups])
    assert covered(intervals, 1.0 * X, fit, y).mean() == pytest.approx(0.9, abs=0.02)


def test_new_subjects_are_covered():
    rng = np.random.default_rng(10)
    groups, fresh, coverage = np.arange(12).repeat(20), rng.normal(size=2000), []
    for _ in range(50):
        y = rng.normal(size=12)[groups] + 0.05 * rng.normal(size=240)
        intervals = calibrated(rng.normal(size=(12, 3))[groups], np.zeros(240), y, groups=groups)
        coverage.append(covered(intervals, rng.normal(size=(2000, 3)), np.zeros(2000), fresh).mean())
    assert 0.9 < np.mean(coverage) < 0.96


def test_scores_come_from_scales_that_did_not_see_the_row():
    rng = np.random.default_rng(11)

    def draw(rows):
        return sample(rng, rows, lambda X: np.exp(0.5 * X.sum(axis=1)), inputs=6)

    assert np.mean([covered(calibrated(*draw(150)), *draw(1000)).mean() for _ in range(60)]) > 0.895


def test_whole_weights_are_repeats_and_the_order_of_rows_does_not_matter():
    rng = np.random.default_rng(12)
    X, fit, y = sample(rng, 600, lambda X: np.exp(X[:, 1]))
    weights = rng.integers(1, 4, 600)
    rows = rng.permutation(np.arange(600).repeat(weights))
    weighted, repeated = (
        calibrated(X, fit, y, 1.0 * weights),
        calibrated(X[rows], fit[rows], y[rows], None, rows),
    )
    np.testing.assert_allclose(weighted.bounds(3 * X, fit, 0.8), repeated.bounds(3 * X, fit, 0.8), atol=1e-7)


def test_levels_are_nested_and_infinite_beyond_what_the_units_show():
    X, fit, y = sample(np.random.default_rng(13), 15)
    intervals = calibrated(X, fit, y)
    lower, upper = np.stack([intervals.bounds(X, fit, p) for p in (0.01, 0.5, 0.9, 15 / 16, 0.94)], axis=1)
    assert (np.diff(lower, axis=0) <= 0).all() and (np.diff(upper, axis=0) >= 0).all()
    assert np.isfinite([lower[:4], upper[:4]]).all() and np.isinf([lower[4], upper[4]]).all()


@pytest.mark.parametrize(("rows", "floor"), [(5, -np.inf), (50, 0)])
def test_only_many_non_negative_responses_set_a_floor(rows, floor):
    X, fit, y = sample(np.random.default_rng(14), rows)
    lower, upper = calibrated(X, fit, np.abs(y)).bounds(X, fit, 0.999)
    assert (lower == floor).all() and (upper == np.inf).all()


@pytest.mark.parametrize("rows", [2, 200])
@pytest.mark.parametrize("case", ["constant", "exact", "zeros", "wild", "tiny"])
def test_degenerate_data_give_finite_bounds(case, rows):
    rng = np.random.default_rng(15)
    X, fit, y = sample(rng, rows)
    X[:, 2], X[:, 3] = np.nan, 0.3
    if case == "wild":
        X[0, 0], X[1, 1], fit[0] = 1e50, np.inf, 1e50
    fit, y = {
        "constant": (np.ones(rows), np.ones(rows)),
        "exact": (y, y),
        "zeros": (0.02 * fit, 1.0 * rng.poisson(0.03, rows)),
        "wild": (fit, y),
        "tiny": (1e-200 * fit, 1e-200 * y),
    }[case]
    intervals = calibrated(X, fit, y)
    assert covered(intervals, X, fit, y, 0.6).mean() >= 0.5
    assert np.isfinite(intervals.bounds(np.full((1, 4), -1e50), np.array([1e50]), 0.6)).all()
    for level in (0.6, 0.9999):
        assert np.isnan(intervals.bounds(X[:1], np.array([np.nan]), level)).all()


def test_the_result_holds_no_rows_and_checks_its_shapes():
    intervals = calibrated(*sample(np.random.default_rng(16), 777, lambda X: np.exp(X[:, 3])))
    *fields, support, _ = astuple(intervals)
    assert all(777 not in np.shape(field) for field in [*fields, *support])
    assert intervals.is_consistent(4) and not intervals.is_consistent(3)
    for name in ("fill", "sources", "knots", "slopes", "intercepts", "multipliers"):
        assert not replace(intervals, **{name: getattr(intervals, name)[1:]}).is_consistent(4)
    assert not replace(intervals, columns=1.0 * intervals.columns).is_consistent(4)
    assert not replace(intervals, support=replace(intervals.support, box=np.ones(2))).is_consistent(4)
