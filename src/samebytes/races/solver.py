"""Asking z3 about terms, under a limit on its steps. No clock has a say."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import z3

from samebytes.dataflow import runs
from samebytes.races.terms import COMPARISONS, CONNECTIVES, CONSTANT, VARIABLE, Term

# A limit that is set during a `push` would count for all that is asked until its `pop`.
_LIMIT = "(set-option :reproducible-resource-limit {})"
_CHECK = f"{_LIMIT.format(500_000)}(check-sat){_LIMIT.format(0)}(get-info :rlimit)"
_QUESTION_WORK, _COUNT_PER_WORK, _CHARACTERS_PER_WORK = 3, 150, 100

_COMPARISONS = {"eq": "=", "ne": "distinct", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ARITHMETIC = {"add": "+", "sub": "-", "mul": "*"}
_DIVISIONS = {"floordiv": "div", "floormod": "mod", "div": "div", "mod": "mod"}
_BITWISE = {
    "bitwise_and": "{common}",
    "bitwise_or": "(- (+ a {mask}) {common})",
    "bitwise_xor": "(- (+ a {mask}) (* 2 {common}))",
}


class Solver:
    """Terms are over the integers. Names go by first use, and never by a variable's key, so the
    same questions in the same order get the same answers.

    An op that z3 lacks, and any on fractions, becomes a function of which only this is known: it
    gives the same for the same. An array is any number from its least to its greatest.
    """

    def __init__(self) -> None:
        self._work = self._count = 0
        self._context: z3.Context | None = None
        self._names: dict[object, str] = {}
        self._texts: dict[Term, str] = {}
        self._declarations: dict[str, str] = {}
        self._mentioned: dict[Term, tuple[str, ...]] = {}
        self._scopes: list[set[str]] = [set()]  # The names that each has declared.
        self._unsent: list[str] = []

    @contextmanager
    def supposing(self, facts: Iterable[Term] = ()) -> Iterator[None]:
        unsent, mark = self._unsent, len(self._unsent)
        unsent.append("(push)")
        self._scopes.append(set())
        try:
            for each in facts:
                self.assume(each)
            yield
        finally:
            self._scopes.pop()
            if self._unsent is unsent:  # Nothing was asked.
                del unsent[mark:]
            else:
                self._unsent.append("(pop)")

    def assume(self, fact: Term) -> None:
        """Until the end of the innermost `supposing`."""
        if not fact.number:
            self._unsent.append(f"(assert {self._declared(fact, self._truth(fact))})")

    def is_possible(self) -> bool | None:
        """None if z3 runs out of steps. After True, `value` gives one way in which it is."""
        answer, _, count = self._answer(_CHECK).rstrip(")").split()
        self._work += _QUESTION_WORK + (int(count) - self._count) // _COUNT_PER_WORK
        self._count = int(count)
        return {"sat": True, "unsat": False}.get(answer)

    def work_since_asked(self) -> int:
        """In steps of a run that take about as long."""
        work, self._work = self._work, 0
        return work

    def is_impossible(self, facts: Iterable[Term]) -> bool:
        """True only on a proof."""
        with self.supposing(facts):
            return self.is_possible() is False

    def grant(self, wish: Term) -> bool:
        """Assume it, if it can hold."""
        with self.supposing([wish]):
            if not self.is_possible():
                return False
        self.assume(wish)
        return True

    def value(self, term: Term) -> int:
        return self.values([term])[0]

    def values(self, terms: list[Term]) -> list[int]:
        texts = [self._declared(each, self._number(each)) for each in terms]
        answers = self._answer("".join(f"(eval {each} :completion true)" for each in texts))
        return [int(each) for each in answers.replace("(- ", "-").replace(")", "").split()]

    def _answer(self, question: str) -> str:
        script, self._unsent = "".join([*self._unsent, question]), []
        self._work += 1 + len(script) // _CHARACTERS_PER_WORK
        self._context = self._context or z3.Context()
        return str(z3.Z3_eval_smtlib2_string(self._context.ref(), script)).strip()

    def _declared(self, term: Term, text: str) -> str:
        """`text`, once z3 knows the names in `term`."""
        if term not in self._mentioned or not term.is_known:
            words = text.replace("(", " ").replace(")", " ").split()
            self._mentioned[term] = tuple(
                dict.fromkeys(w for w in words if w in self._declarations)
            )
        for name in self._mentioned[term]:
            if not any(name in scope for scope in self._scopes):
                self._scopes[-1].add(name)
                self._unsent.append(self._declarations[name])
        return text

    def _name(self, key: object, arity: int = 0) -> str:
        if key not in self._names:
            self._names[key] = name = f"x{len(self._names)}"
            self._declarations[name] = f"(declare-fun {name} ({' '.join(['Int'] * arity)}) Int)"
        return self._names[key]

    def _truth(self, term: Term) -> str:
        if term.op in CONNECTIVES:
            return f"({term.op} {' '.join(map(self._truth, term.parts))})"
        if term.op not in COMPARISONS:
            return f"(distinct {self._number(term)} 0)"
        if any(each.is_fractional for each in term.parts):
            return f"(= {self._uninterpreted(term)} 0)"
        return f"({_COMPARISONS[term.op]} {' '.join(map(self._number, term.parts))})"

    def _number(self, term: Term) -> str:
        if not term.is_known:  # Each is another number.
            return self._translated(term)
        if term not in self._texts:
            self._texts[term] = self._translated(term)
        return self._texts[term]

    def _translated(self, term: Term) -> str:
        op = term.op
        if op in COMPARISONS or op in CONNECTIVES:
            return f"(ite {self._truth(term)} 1 0)"
        if op == VARIABLE:
            return self._name(term.datum if term.is_known else object())
        if op == CONSTANT:
            return self._constant(term)
        if any(each.is_fractional for each in [term, *term.parts]):
            return self._uninterpreted(term)
        parts = [self._number(each) for each in term.parts]
        if op == "if_then_else":
            return f"(ite {self._truth(term.parts[0])} {parts[1]} {parts[2]})"
        return _arithmetic(term, parts[0], parts[-1]) or self._uninterpreted(term)

    def _constant(self, term: Term) -> str:
        if term.number is not None:
            return _literal(term.number)
        if term.is_scalar or term.datum.dtype.kind == "f":
            return self._name(("fraction", term.datum) if term.is_scalar else term)
        lowest, highest = int(term.datum.min()), int(term.datum.max())
        return f"(+ {_literal(lowest)} (mod {self._name(term)} {highest - lowest + 1}))"

    def _uninterpreted(self, term: Term) -> str:
        kinds = tuple(each.is_fractional for each in term.parts)
        name = self._name((term.op, term.datum, kinds), len(kinds))
        return f"({name} {' '.join(map(self._number, term.parts))})"


def _literal(number: int) -> str:
    return str(int(number)) if number >= 0 else f"(- {-number})"


def _arithmetic(term: Term, a: str, b: str) -> str:
    """Its text, or "" if z3's integers cannot say it."""
    op, factor = term.op, term.parts[-1].number
    if op in _ARITHMETIC:
        return f"({_ARITHMETIC[op]} {a} {b})"
    if op in ("min", "max"):
        return f"(let ((a {a}) (b {b})) (ite ({'<' if op == 'min' else '>'} a b) a b))"
    if factor is None or factor <= 0:
        return _by_any_number(op, a, b)
    if op in ("floordiv", "floormod"):
        return f"({_DIVISIONS[op]} {a} {b})"
    if op in ("div", "mod"):  # These round towards zero.
        divide = _DIVISIONS[op]
        return f"(let ((a {a})) (ite (>= a 0) ({divide} a {b}) (- ({divide} (- a) {b}))))"
    if op in ("shift_left", "shift_right") and factor < 63:
        return f"({'*' if op == 'shift_left' else 'div'} {a} {1 << factor})"
    if op == "bitwise_and" and not factor & (factor + 1):
        return f"(mod {a} {factor + 1})"
    if op in _BITWISE:
        return _with_mask(op, a, factor)
    if op in ("to_signed", "to_unsigned"):  # It wraps around.
        half = 1 << factor - 1 if op == "to_signed" else 0
        return f"(- (mod (+ {a} {half}) {1 << factor}) {half})"
    return ""


def _with_mask(op: str, a: str, mask: int) -> str:
    fields = [
        f"(* (mod (div a {1 << low}) {1 << high - low}) {1 << low})" for low, high in runs(mask)
    ]
    common = f"(+ 0 {' '.join(fields)})"
    return f"(let ((a {a})) {_BITWISE[op].format(mask=mask, common=common)})"


def _by_any_number(op: str, a: str, b: str) -> str:
    """z3 rounds a quotient down only if the divisor is positive."""
    if op not in ("floordiv", "floormod"):
        return ""
    negated = "(div (- a) (- b))" if op == "floordiv" else "(- (mod (- a) (- b)))"
    return f"(let ((a {a}) (b {b})) (ite (>= b 0) ({_DIVISIONS[op]} a b) {negated}))"
