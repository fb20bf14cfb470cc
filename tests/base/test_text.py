import pytest

from agenarc._base.text import without_thought


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("<think>Hm.</think>\n\nYes", "Yes"),
        (" <Thinking>Hm.\nWell.</Thinking> Yes", "Yes"),
        ("Hm.</think>\nYes", "Yes"),
        ("<reasoning>Cut sho", ""),
        (" I <thought> so", " I <thought> so"),
    ],
)
def test_a_models_answer_is_told_from_its_thought(said, answer):
    assert without_thought(said) == answer
