"""What was tried for each op, for people and for programs."""

from dataclasses import dataclass
from typing import final

from samebytes.legalize.costs import Tie


@final
class Attempt:
    """One rule on one op. `objection` is "" if it won. A rule that was dropped has no depth.
    `steps` are for the illegal ops that it emitted: all if it won, or else the one it failed on."""

    def __init__(
        self, rule: str, depth: int | None, benefit: int, objection: str, steps: "list[Step]"
    ) -> None:
        self.rule = rule
        self.depth = depth
        self.benefit = benefit
        self.objection = objection
        self.steps = steps
        self.is_suited = True


@final
class Step:
    """One op that was not legal. `obstacle` is "" if its last attempt converted it."""

    def __init__(self, op: str) -> None:
        self.op = op
        self.line = 0
        self.column = 0
        self.attempts: list[Attempt] = []
        self.obstacle = ""

    def details(self, indent: str = "  ") -> list[str]:
        lines = []
        for each in self.attempts:
            cost = (
                "dropped" if each.depth is None else f"depth {each.depth}, benefit {each.benefit}"
            )
            lines.append(f"{indent}{each.rule} ({cost}): {each.objection or 'chosen'}")
            alike = {step.op: step for step in each.steps if not each.objection}
            for step in alike.values():
                lines += [f"{indent}  {step.op}", *step.details(indent + "    ")]
        return lines


@final
@dataclass(frozen=True)
class Outcome:
    """Both lists are in program order. `failures` are the ops that had to go, and could not.
    `steps` are all that were not legal, if an explanation or an analysis was asked for."""

    file: str
    failures: list[Step]
    steps: list[Step]
    ties: list[Tie]

    def explanation(self) -> str:
        lines = [f"warning: {tie}" for tie in self.ties]
        for step in self.steps:
            place = f"{self.file}:{step.line}:{step.column}" if step.line else self.file
            stays = f" stays: {step.obstacle}" if step.obstacle else ""
            lines += [f"{place}: {step.op}{stays}", *step.details()]
        return "".join([f"{line}\n" for line in lines])
