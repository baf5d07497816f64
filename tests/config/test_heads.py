from tests import internals
from tests.internals import FRAME_HEAD, HEADS, TARGETS, TASKS, Draw, ModelParams, task_for


def test_each_head_has_a_loss_and_a_draw_of_its_own():
    every_head = [*HEADS.values(), FRAME_HEAD]
    assert len({getattr(internals, head.loss) for head in every_head}) == len(every_head)
    assert sorted(head.draw for head in every_head) == list(Draw)


def test_each_target_has_a_task():
    assert [type(task_for(ModelParams(target=name))) for name in TARGETS] == list(TASKS.values())
