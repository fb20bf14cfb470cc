import pytest

from agenarc._base.rest.watch import STIRRING, Leftover, Outlook, Stake, Watch


def patrol(round_):
    return Leftover("a loop", Outlook.PATROLS, "key", 1.2, round_)


@pytest.mark.parametrize(
    "first_look",
    [
        Leftover("a loop", Outlook.WORKS, "key", 0, 1),
        Leftover("a loop", Outlook.POLLS, "key", 0, 1),
        patrol(STIRRING),
    ],
)
def test_a_loop_has_not_had_its_round_by_going_to_sleep_or_by_waking(first_look):
    asleep, waking, asleep_again = [patrol(2)] * 3, [patrol(STIRRING)] * 3, [patrol(3)] * 2
    looks = [first_look, *asleep, *waking, *asleep_again]
    assert Watch(lambda: [looks.pop(0)], lambda seconds: None).wait(60, Stake.CALLS) == []
    assert looks == []
