import pytest

from wavenet.spec.heads import HEADS, Draw
from wavenet.spec.params import ModelParams
from wavenet.tasks import TASKS, task_of


def test_each_head_has_a_loss_and_a_draw_of_its_own():
    from wavenet.graph import heads

    assert len({getattr(heads, head.loss) for head in HEADS.values()}) == len(HEADS)
    assert sorted(head.draw for head in HEADS.values()) == list(Draw)


@pytest.mark.parametrize("kind", TASKS)
def test_each_task_is_a_valid_target(kind):
    assert task_of(ModelParams(target=kind)) is TASKS[kind]
