import pytest

from wavenet.config.heads import FRAME_HEAD, HEADS, Draw
from wavenet.config.params import ModelParams
from wavenet.tasks import TASKS, task_of


def test_each_head_has_a_loss_and_a_draw_of_its_own():
    from wavenet.network import heads

    every_head = [*HEADS.values(), FRAME_HEAD]
    assert len({getattr(heads, head.loss) for head in every_head}) == len(every_head)
    assert sorted(head.draw for head in every_head) == list(Draw)


@pytest.mark.parametrize("kind", TASKS)
def test_each_task_is_a_valid_target(kind):
    assert task_of(ModelParams(target=kind)) is TASKS[kind]
