"""What the server does only once the user has said so."""

from collections.abc import Sequence

from agenarc.errors import AgenArcError

Answers = Sequence[str]
"""What the user has chosen so far. The page repeats its call with one more after each question."""


class MustAsk(AgenArcError):
    """A call has done nothing, since it needs one of `options`: an answer and its button's text."""

    def __init__(self, title: str, text: str, options: dict[str, str]) -> None:
        super().__init__(text)
        self.question = {"title": title, "text": text, "options": options}


def answer_to(answers: Answers, title: str, text: str, /, **options: str) -> str:
    """Gives the option that the user has chosen, or has the page ask. The last is the usual one."""
    for option in options:
        if option in answers:
            return option
    raise MustAsk(title, text, options)
