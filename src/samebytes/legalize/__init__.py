"""Converting ops to those that a target accepts, by rules whose order cannot matter."""

from samebytes.legalize.builder import Builder
from samebytes.legalize.costs import RuleSet, Tie
from samebytes.legalize.engine import ANALYSIS, FULL, PARTIAL, legalize
from samebytes.legalize.errors import LegalizationError
from samebytes.legalize.explanation import Attempt, Outcome, Step
from samebytes.legalize.rules import ANY_OP, SAME_OP, Rule, RuleError
from samebytes.legalize.target import DeclinedError, KnockOnError, Target, UnsuitedError

__all__ = [
    "ANALYSIS",
    "ANY_OP",
    "FULL",
    "PARTIAL",
    "SAME_OP",
    "Attempt",
    "Builder",
    "DeclinedError",
    "KnockOnError",
    "LegalizationError",
    "Outcome",
    "Rule",
    "RuleError",
    "RuleSet",
    "Step",
    "Target",
    "Tie",
    "UnsuitedError",
    "legalize",
]
