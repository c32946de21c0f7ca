"""The error that reports every failure at once."""

from samebytes.errors import InputError
from samebytes.legalize.explanation import Outcome, Step


class LegalizationError(InputError):
    """Its place is that of the first failure, and its message goes on with the others."""

    def __init__(self, outcome: Outcome) -> None:
        first, *others = [
            InputError(
                _message(step),
                outcome.file,
                step.line,
                step.column,
            )
            for step in outcome.failures
        ]
        message = "\n".join([first.message, *map(str, others)])
        super().__init__(message, first.file, first.line, first.column)
        self.outcome = outcome


def _message(step: Step) -> str:
    """The only rule's objection is not told twice."""
    is_told = [each.objection for each in step.attempts] == [step.obstacle]
    details = [] if is_told else step.details()
    return "\n".join([f"cannot legalize '{step.op}': {step.obstacle}", *details])
