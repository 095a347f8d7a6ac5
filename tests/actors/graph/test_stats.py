import pytest

from mnemobus.actors.graph.stats import stats_from


@pytest.mark.parametrize(("use", "advice"), [(0.96, "left out"), (0.29, "room for more"), (0.95, None), (0.3, None)])
def test_the_monitor_warns_of_a_budget_that_is_too_full_or_too_empty(use, advice):
    warnings = stats_from([(5, "budget_use", 2 * use, 2)], 0, 9).warnings

    assert [advice in warning for warning in warnings] == [True] * bool(advice)


def measure(stats, name):
    return next(found for found in stats.measures if found.name == name)


def test_a_mean_weighs_every_hour_by_its_count():
    assert measure(stats_from([(1, "latency", 300, 3), (2, "latency", 500, 1)], 0, 9), "latency").mean == 200


def test_a_measure_without_data_has_no_mean():
    assert measure(stats_from([], 0, 9), "feedback").mean is None


def test_a_long_period_is_shown_by_the_day():
    stats = stats_from([(1, "tokens", 10, 1), (23, "tokens", 30, 1), (99, "tokens", 5, 1)], 0, 100)

    assert (stats.step_hours, [point.mean for point in measure(stats, "tokens").series]) == (24, [20, 5])
