"""The conversion. It builds a new program beside the old, so to undo a rule is to drop a list."""

from collections.abc import Iterable
from typing import Final, final

from samebytes.ir import walk
from samebytes.ir.core import Module, Operation
from samebytes.ir.locations import place_of
from samebytes.ir.signature import Signature
from samebytes.legalize.builder import Builder, Workshop
from samebytes.legalize.costs import Candidate, RuleSet
from samebytes.legalize.errors import LegalizationError
from samebytes.legalize.explanation import Attempt, Outcome, Step
from samebytes.legalize.replacements import Replacements
from samebytes.legalize.rules import Rule, RuleError
from samebytes.legalize.target import (
    DYNAMIC,
    LEGAL,
    UNMARKED,
    DeclinedError,
    KnockOnError,
    Target,
    UnsuitedError,
)

FULL: Final = "full"  # Only legal ops may be left.
PARTIAL: Final = "partial"  # An unmarked op may be left too, if no rule converts it.
ANALYSIS: Final = "analysis"  # Say what PARTIAL would do, and change nothing.

_LONGEST_CHAIN: Final = 200
_MOST_SETBACKS: Final = 10_000  # For one op. Rules that lead in circles can be tried in any order.


def legalize(
    module: Module,
    rules: Iterable[Rule],
    target: Target,
    mode: str = FULL,
    strict: bool = False,
    explain: bool = False,
) -> Outcome:
    """Convert `module`, or raise `LegalizationError` and leave it as it is.

    A rule is not tried on what it has itself led to. With `strict`, a tie is a `RuleError`.
    """
    if mode not in (FULL, PARTIAL, ANALYSIS):
        raise ValueError(f"the modes are {FULL}, {PARTIAL} and {ANALYSIS}, not '{mode}'")
    rule_set = RuleSet(rules, target)
    ties = rule_set.ties()
    if strict and ties:
        raise RuleError("\n".join([str(tie) for tie in ties]))
    engine = _Engine(module, rule_set, mode, explain or mode == ANALYSIS)
    root = engine.run()
    failures, steps = _in_order(module, engine.failures), _in_order(module, engine.steps)
    outcome = Outcome(module.source.name, failures, steps, ties)
    if mode != ANALYSIS:
        if failures:
            raise LegalizationError(outcome)
        module.root = root
    return outcome


def _in_order(module: Module, steps: dict[Operation, Step]) -> list[Step]:
    for op, step in steps.items():
        step.line, step.column = place_of(module, op)
    return [steps[op] for op in sorted(steps, key=lambda op: op.position)]


@final
class _Engine:
    def __init__(self, module: Module, rule_set: RuleSet, mode: str, explains: bool) -> None:
        self.module = module
        self.rule_set = rule_set
        self.target = rule_set.target
        self.mode = mode
        self.explains = explains
        self.replacements = Replacements(module.signatures)
        self.workshop = Workshop(self.target, self.replacements)
        self.chains: dict[Operation, list[Rule]] = {}  # The rules that led to each built op.
        self.convertible: set[Signature] = set()  # Those whose types all have a conversion.
        self.depth = 0
        self.setbacks = 0
        self.failures: dict[Operation, Step] = {}
        self.steps: dict[Operation, Step] = {}
        self.doomed: set[Operation] = set()  # The terminators of failures, which are no news.
        self.is_knock_on = False

    def run(self) -> Operation:
        out: list[Operation] = []
        walk.run(self.expand([self.copy(self.module.root)], out))
        for cast in self.replacements.finish(out[0]):
            mark = self.target.mark(cast.signature.name)
            may_stay = not self.objection(cast) or (mark == UNMARKED and self.mode != FULL)
            if not may_stay and not (self.failures and self.mode != ANALYSIS):
                step = self.failures[cast] = Step(cast.signature.name)
                types = cast.operands[0].type, cast.results[0].type
                step.obstacle = f"a value is now {types[0]}, but is needed here as {types[1]}"
        return out[0]

    def expand(self, ops: list[Operation], out: list[Operation]) -> walk.Task:
        """Accept `ops` for good, and convert the ops of the input that they have taken in."""
        replacements, splices = self.replacements, self.workshop.splices
        for op in ops:
            splice = splices.get(op)
            if splice is not None:
                for argument, value in zip(splice.arguments, splice.values, strict=True):
                    replacements.replace(argument, replacements.find(value))
                for old in splice.ops:
                    converted = self.convert_input(old)
                    if len(converted) == 1 and self.is_leaf(converted[0]):  # As most are.
                        replacements.settle(converted[0], out)
                    else:
                        yield self.expand(converted, out)
                continue
            replacements.settle(op, out)
            if op.successors:
                op.successors = tuple([self.workshop.successor(each) for each in op.successors])
            for block in walk.blocks_of(op) if op.regions else []:
                inner, block.operations = block.operations, []
                yield self.expand(inner, block.operations)

    def is_leaf(self, op: Operation) -> bool:
        return not (op.regions or op.successors or op in self.workshop.splices)

    def convert_input(self, op: Operation) -> list[Operation]:
        objection = self.objection(op)
        if not objection:
            return [self.copy(op)]
        out: list[Operation] = []
        self.is_knock_on = op in self.doomed
        step = self.convert(op, objection, out)
        self.chains.clear()
        self.setbacks = 0
        if self.explains:
            self.steps[op] = step
        if not step.obstacle:
            return out
        if (self.mode == FULL or self.target.mark(step.op) != UNMARKED) and not self.is_knock_on:
            self.failures[op] = step
            ends = [each for block in walk.blocks_of(op) for each in block.operations[-1:]]
            self.doomed.update([each for each in ends if each.signature.facts.control.terminator])
        return [self.copy(op)]

    def convert(self, op: Operation, objection: str, out: list[Operation]) -> Step:
        """Append legal ops in place of `op`, unless the step has an obstacle."""
        name, step = op.signature.name, Step(op.signature.name)
        candidates = self.rule_set.candidates(name)
        if candidates and (obstacle := self.obstacle_in_types(op.signature)):
            step.obstacle = obstacle
            return step
        chain = self.chains.get(op)
        for candidate in candidates:
            if self.depth >= _LONGEST_CHAIN or self.setbacks >= _MOST_SETBACKS:
                step.obstacle = "the search for a chain of rules reached its limit"
                return step
            if chain is None or not any(each is candidate.rule for each in chain):
                self.depth += 1
                step.attempts.append(self.attempt(candidate, op, out))
                self.depth -= 1
                if not step.attempts[-1].objection:
                    return step
        for rule, dead_end in self.rule_set.dropped(name):
            reason = f"it emits '{dead_end}', which no rule leads from to legal ops"
            step.attempts.append(Attempt(rule.name, None, rule.benefit, reason, []))
        no_rule = objection if self.target.mark(name) == DYNAMIC else "no rule converts it"
        telling = [each for each in step.attempts if each.is_suited] or step.attempts
        step.obstacle = _cause(telling[0]) if telling else no_rule
        return step

    def obstacle_in_types(self, signature: Signature) -> str:
        if signature not in self.convertible:
            try:
                for type in signature.operand_types + signature.result_types:
                    self.target.convert(type)
            except DeclinedError as error:
                return str(error) or "one of its types has no conversion"
            self.convertible.add(signature)
        return ""

    def attempt(self, candidate: Candidate, op: Operation, out: list[Operation]) -> Attempt:
        rule, replacements = candidate.rule, self.replacements
        attempt = Attempt(rule.name, candidate.depth, rule.benefit, "", [])
        ops: list[Operation] = []
        built: list[Operation] = []
        operands = [replacements.fit(v, self.target.convert(v.type), op, ops) for v in op.operands]
        try:
            results = rule.rewrite(Builder(self.workshop, op, ops, built), op, operands)
        except DeclinedError as error:
            attempt.objection = str(error) or "it does not apply"
            attempt.is_suited = not isinstance(error, UnsuitedError)
            self.is_knock_on |= isinstance(error, KnockOnError) and bool(self.failures)
            return attempt
        earlier = self.chains.get(op)
        chain = [rule] if earlier is None else [*earlier, rule]
        for each in built:
            self.chains[each] = chain
            if each.signature.name not in candidate.emits:
                raise RuleError(f"'{rule.name}' emits '{each.signature.name}' without declaring it")
        if len(results) != len(op.results):
            raise RuleError(
                f"'{rule.name}' gives {len(results)} values for {len(op.results)} results"
            )
        if any(each.definer is op for each in results):
            raise RuleError(f"'{rule.name}' gives a result of the op that it replaces")
        start = len(out)
        if self.legalize_built(ops, out, attempt):
            for index, result in enumerate(op.results):
                replacements.replace(result, results[index])
        else:
            del out[start:]
            self.setbacks += 1
        return attempt

    def legalize_built(self, ops: list[Operation], out: list[Operation], attempt: Attempt) -> bool:
        for op in ops:
            if op in self.workshop.splices or op in self.replacements.casts:
                out.append(op)
            elif objection := self.objection(op):
                step = self.convert(op, objection, out)
                if step.obstacle:
                    attempt.objection = f"it emits '{step.op}': {step.obstacle}"
                    attempt.steps = [step]
                    return False
                attempt.steps.append(step)
            elif not op.regions:
                out.append(op)
            else:  # Another rule for an op around it may yet need it as it was.
                out.append(copy := self.copy(op))
                for block in walk.blocks_of(copy):
                    inner, block.operations = block.operations, []
                    if not self.legalize_built(inner, block.operations, attempt):
                        return False
        return True

    def copy(self, op: Operation) -> Operation:
        new = Operation(op.signature, list(op.operands), op.position)
        new.location, new.successors = op.location, op.successors
        new.regions = tuple([self.workshop.new_region(each, False) for each in op.regions])
        for index, result in enumerate(op.results):
            self.replacements.replace(result, new.results[index])
        return new

    def objection(self, op: Operation) -> str:
        """Why `op` is not legal, or ""."""
        name = op.signature.name
        mark = self.target.mark(name)
        try:
            is_legal = mark == LEGAL or (mark == DYNAMIC and bool(self.target.test(name)(op)))
        except DeclinedError as error:
            return str(error) or "the target does not accept it"
        return "" if is_legal else "the target does not accept it"


def _cause(attempt: Attempt) -> str:
    return attempt.steps[0].obstacle if attempt.steps else attempt.objection
