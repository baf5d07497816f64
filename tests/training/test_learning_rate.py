import pytest

from wavenet.config.options import TrainOptions
from wavenet.training.progress import LossTrend, scheduled_rate


def learning_rate(options, step, trend):
    return scheduled_rate(options.learning_rate, options, step, trend)


@pytest.mark.parametrize(
    "options, rates",
    [
        ({}, {0: 1, 99_999: 1}),
        ({"warmup_steps": 4}, {0: 0.25, 2: 0.75, 3: 1, 50: 1}),
        ({"lr_schedule": "cosine", "num_steps": 90}, {0: 1, 30: 0.75, 45: 0.5}),
        ({"lr_schedule": "cosine", "decay_steps": 10}, {5: 0.5, 10: 0, 15: 0}),
        ({"lr_schedule": "linear", "num_steps": 8, "warmup_steps": 2}, {0: 0.5, 2: 0.75, 6: 0.25}),
        ({"lr_schedule": "step", "decay_steps": 10}, {9: 1, 10: 0.5, 25: 0.25}),
    ],
)
def test_schedules(options, rates):
    options = TrainOptions(learning_rate=1, **options)
    assert {s: learning_rate(options, s, LossTrend()) for s in rates} == pytest.approx(rates)


def test_the_anytime_rate_does_not_depend_on_the_length_until_its_cooldown():
    short, long = (
        [learning_rate(options, step, LossTrend()) for step in range(1000)]
        for options in (TrainOptions(lr_schedule="anytime", num_steps=n) for n in (1000, 2000))
    )
    assert short[:500] == long[:500] and short[999] < long[999] / 100
    assert short == sorted(short, reverse=True)


def test_drops_follow_the_smoothed_loss_and_are_never_taken_back():
    options, trend = TrainOptions(learning_rate=1, lr_drops="1.5,0.5:0.2"), LossTrend()
    for losses, rate in (([2, 0.1], 1), ([1] * 60, 0.1), ([3] * 200, 0.1), ([0.4] * 300, 0.02)):
        for loss in losses:
            trend = trend.after(loss)
        assert learning_rate(options, 0, trend) == pytest.approx(rate)
