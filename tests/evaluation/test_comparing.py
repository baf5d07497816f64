"""Who is marked and who wins, from given scores."""

from types import SimpleNamespace

import pytest

from wavenet.config.params import ModelParams
from wavenet.evaluation.scores import Evaluation, FileScore, RunScore
from wavenet.evaluation.tables import scores_text, tables, verdict_on
from wavenet.tasks import task_for


def scored(name, losses, mel_distance=None, audio="same", **params):
    measured = dict.fromkeys(["mel_distance", "stoi"] if mel_distance else [], (mel_distance, 1))
    files = [FileScore(f"{i}.wav", "ann", 10, 10 * loss, measured) for i, loss in enumerate(losses)]
    measure = task_for(ModelParams(**params)).describe_loss()._replace(audio=audio)
    return RunScore(name, SimpleNamespace(path=name), measure, files, [], [], audio_key=audio)


def test_only_the_odd_one_is_marked_and_it_cannot_win():
    runs = [
        scored("odd", [1, 1, 1], sample_rate=8000),
        scored("a", [3, 3, 3]),
        scored("b", [2, 2, 4]),
    ]
    evaluation = Evaluation.of(runs)
    text = scores_text(evaluation)
    assert text.splitlines()[-3].split() == [
        "nats/sample",
        "1.000*",
        "3.000",
        "2.667",
        "lower",
        "is",
        "better",
    ]
    assert text.endswith(
        "odd is not comparable with that of a, as it works at 8,000 Hz, not 16,000 Hz."
    )
    verdict = verdict_on(evaluation)
    assert verdict.headline == "b is best" and "on 2 of 3 files" in verdict.reasons[1]
    assert verdict.reasons[-1].endswith(": odd.")
    assert repr(evaluation.runs[1]).startswith("<ModelScores 'a': nats_per_sample=3, ")


@pytest.mark.parametrize(
    "other", [{"audio": "other"}, {"pre_emphasis": 0.9}, {"quantization_channels": 8}]
)
def test_two_that_do_not_compare_have_no_winner(other):
    evaluation = Evaluation.of([scored("a", [3]), scored("b", [2], **other)])
    assert all(run.loss_caveat for run in evaluation.runs) and not evaluation.losses_comparable
    assert verdict_on(evaluation).headline.startswith("No winner")


def test_vocoders_whose_losses_do_not_compare_go_by_their_copies():
    runs = [
        scored("a", [1], mel_distance=0.5),
        scored("b", [9], mel_distance=0.2, sample_rate=8000),
    ]
    verdict = verdict_on(Evaluation.of(runs))
    assert verdict.headline == "b is best" and "mel distance is 0.200" in verdict.reasons[0]
    assert verdict.reasons[1] == "But a has the best STOI."


def test_copies_of_other_audio_decide_nothing():
    runs = [scored("a", [1], mel_distance=0.5), scored("b", [9], mel_distance=0.2, audio="other")]
    evaluation = Evaluation.of(runs)
    assert verdict_on(evaluation).headline.startswith("No winner")
    assert not any(cell.is_best for row in tables(evaluation)[0].parts[""] for cell in row.cells)


def test_equal_losses_are_level_and_a_diverged_one_is_not_ranked():
    runs = [scored("nan", [float("nan")]), scored("a", [3]), scored("b", [3.0001])]
    assert verdict_on(Evaluation.of(runs)).headline == "a and b are level"
