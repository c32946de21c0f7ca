"""Affine expressions and maps, as trees. Malformed text raises `ValueError`."""

import operator
from collections.abc import Callable
from functools import lru_cache

from samebytes.hints import Final, TypeVar, final
from samebytes.ir.syntax import split_list
from samebytes.patterns import lazy_pattern

T = TypeVar("T")

_MAP: Final = lazy_pattern(r"affine_map<(\([^)]*\))(\[[^]]*\])? -> (\(.*\))>")
_TOKEN: Final = lazy_pattern(r"[\w$.]+|\S")
_BINDING: Final = {"(": 0, "+": 1, "-": 1, "*": 2, "floordiv": 2, "ceildiv": 2, "mod": 2, "neg": 3}

_ARITHMETIC: Final[dict[str, Callable[[int, int], int]]] = {
    "+": operator.add,
    "*": operator.mul,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
    "mod": operator.mod,
}


@final
class Expression:
    """A "constant" `number`, the "input" at position `number`, or +, *, floordiv, ceildiv or mod of
    two `operands`. As in MLIR, a difference is a sum with a product by -1."""

    def __init__(self, kind: str, number: int, operands: "list[Expression]") -> None:
        self.kind = kind
        self.number = number
        self.operands = operands

    def fold(
        self, inputs: list[T], constant: Callable[[int], T], combine: Callable[[str, T, T], T]
    ) -> T:
        """Compute in any domain, from left to right."""
        nodes, pending = [], [self]
        while pending:
            nodes.append(node := pending.pop())
            pending += node.operands
        values: list[T] = []
        for node in reversed(nodes):
            if node.operands:
                right = values.pop()
                values.append(combine(node.kind, values.pop(), right))
            else:
                values.append(
                    inputs[node.number] if node.kind == "input" else constant(node.number)
                )
        return values[0]


@final
class AffineMap:
    """Its inputs are its dimensions, and then its symbols."""

    def __init__(self, dimensions: int, symbols: int, results: list[Expression]) -> None:
        self.dimensions = dimensions
        self.inputs = dimensions + symbols
        self.results = results

    def fold(
        self, inputs: list[T], constant: Callable[[int], T], combine: Callable[[str, T, T], T]
    ) -> list[T]:
        if len(inputs) != self.inputs:
            raise ValueError(f"it takes {self.inputs} inputs")
        return [each.fold(inputs, constant, combine) for each in self.results]

    def projection(self) -> list[int]:
        """The dimension that each result is, or -1 where it is anything else."""
        inputs = [each.number if each.kind == "input" else -1 for each in self.results]
        return [each if each < self.dimensions else -1 for each in inputs]

    def evaluate(self, inputs: list[int]) -> list[int]:
        return self.fold(inputs, int, compute)


def compute(kind: str, left: int, right: int) -> int:
    if right <= 0 and kind not in ("+", "*"):
        raise ValueError("a divisor is not positive")
    return _ARITHMETIC[kind](left, right)


@lru_cache(4096)
def parse_map(text: str) -> AffineMap:
    """Of `affine_map<(dimensions)[symbols] -> (results)>`."""
    match = _MAP.fullmatch(text)
    if match is None:
        raise ValueError(text)
    dimensions, symbols = split_list(match[1]), split_list(match[2] or "[]")
    inputs = {name: Expression("input", n, []) for n, name in enumerate(dimensions + symbols)}
    try:
        results = [_parse(each, inputs) for each in split_list(match[3])]
    except IndexError:
        raise ValueError(text) from None
    return AffineMap(len(dimensions), len(symbols), results)


def _parse(text: str, inputs: dict[str, Expression]) -> Expression:
    """By the shunting-yard method. A minus that has only one operand is "neg"."""
    values: list[Expression] = []
    operators: list[str] = []
    wants_value = True
    for token in _TOKEN.findall(f"({text})"):
        if wants_value and token in ("(", "-"):
            operators.append("neg" if token == "-" else token)
        elif wants_value:
            values.append(inputs.get(token) or Expression("constant", int(token, 0), []))
            wants_value = False
        elif token in (")", "-") or token in _ARITHMETIC:
            while _BINDING[operators[-1]] >= _BINDING.get(token, 1):
                _reduce(operators.pop(), values)
            if token == ")":
                operators.pop()
            else:
                operators.append(token)
                wants_value = True
        else:
            raise ValueError(text)
    return values[0]


def _reduce(kind: str, values: list[Expression]) -> None:
    right = values.pop()
    if kind in ("neg", "-"):
        right = Expression("*", 0, [right, Expression("constant", -1, [])])
    if kind != "neg":
        right = Expression("+" if kind == "-" else kind, 0, [values.pop(), right])
    values.append(right)
