"""The budgets for money and for time."""

from agenarc.cases.blind_spots import CannotCheck
from agenarc.cases.checks import Context
from agenarc.cases.checks.values import BudgetCheck
from agenarc.cases.spending import Spending, spending_on
from agenarc.tape import prices_for


class CostCheck(BudgetCheck):
    """What the model calls cost when recorded, in US dollars. A plain number is a maximum."""

    label, reads_whole_history = "cost", True

    def actual(self, context: Context) -> float:
        context.require_readable("cost")
        near = context.target.scene.folder / "case" if context.target else context.player.path
        return _spending(context).cost(prices_for(near, context.prices))


class SecondsCheck(BudgetCheck):
    """The time that the calls took when they were recorded. A plain number is a maximum."""

    label, reads_whole_history = "seconds", True

    def actual(self, context: Context) -> float:
        if (seconds := _spending(context).seconds) is None:
            advice = "Record it again, or give each scripted turn its `seconds`."
            raise CannotCheck("seconds", f"the tape does not say how long a call took. {advice}")
        return seconds


def _spending(context: Context) -> Spending:
    return spending_on(context.player, context.player.calls[context.first_call :])
