"""Evaluating an affine map, or renaming its inputs and spelling the result as MLIR would."""

import re
from typing import Final, TypeAlias

from samebytes.ir.attributes import split_list

# A sum: the coefficient of each input, product or quotient, by its text. "" is the constant.
_Sum: TypeAlias = dict[str, int]

_MAP: Final = re.compile(r"affine_map<(\([^)]*\))(\[[^]]*\])? -> (\(.*\))>")
_TOKEN: Final = re.compile(r"[\w$.]+|\S")
_REMAINDER: Final = re.compile(r"\((\w+|\(.*\)) mod ([1-9]\d*)\)")
_INPUT: Final = re.compile(r"\b[ds]\d+")
_BINDING: Final = {"(": 0, "+": 1, "-": 1, "*": 2, "floordiv": 2, "ceildiv": 2, "mod": 2, "neg": 3}


class AffineMap:
    """`affine_map<(dimensions)[symbols] -> (results)>`. Raises `ValueError` on any other text."""

    def __init__(self, text: str) -> None:
        match = _MAP.fullmatch(text)
        if match is None:
            raise ValueError(text)
        self.dimensions = split_list(match[1])
        self.symbols = split_list(match[2] or "[]")
        self.results = split_list(match[3])

    def evaluate(self, inputs: list[int]) -> list[int]:
        numbers = dict(zip(self.dimensions + self.symbols, inputs, strict=True))
        sums = [
            _parse(result, {name: {"": n} for name, n in numbers.items()})
            for result in self.results
        ]
        if not all(_is_constant(_scaled(each, 1)) for each in sums):
            raise ValueError("a divisor is not positive")
        return [each.get("", 0) for each in sums]

    def with_inputs(self, inputs: list[str]) -> tuple[str, list[str]]:
        """Put `inputs`, named like `d3` and `s0`, in place of the dimensions and symbols.

        Like terms are combined, and the inputs still used are renumbered as they first appear.
        Returns the new map, and which of `inputs` each of its dimensions and symbols is.
        """
        renaming = {
            old: {new: 1} for old, new in zip(self.dimensions + self.symbols, inputs, strict=True)
        }
        results = [_text(_parse(result, renaming)) for result in self.results]
        used = list(dict.fromkeys(_INPUT.findall(" ".join(results))))
        dimensions = {old: f"d{new}" for new, old in enumerate(x for x in used if x[0] == "d")}
        symbols = {old: f"s{new}" for new, old in enumerate(x for x in used if x[0] == "s")}
        renaming = {old: {new: 1} for old, new in (dimensions | symbols).items()}
        results = [_text(_parse(result, renaming)) for result in results]
        head = f"({', '.join(dimensions.values())})"
        if symbols:
            head += f"[{', '.join(symbols.values())}]"
        return f"affine_map<{head} -> ({', '.join(results)})>", [*dimensions, *symbols]


def postfix(expression: str) -> list[str]:
    """Its tokens, each operator after its operands, by the shunting-yard method. A minus that has
    only one operand is "neg"."""
    tokens: list[str] = []
    operators: list[str] = []
    wants_value = True
    for token in _TOKEN.findall(f"({expression})"):
        if wants_value and token in ("(", "-"):
            operators.append("neg" if token == "-" else token)
        elif wants_value:
            tokens.append(token)
            wants_value = False
        elif token == ")" or token in ("+", "-", "*", "floordiv", "ceildiv", "mod"):
            while _BINDING[operators[-1]] >= _BINDING.get(token, 1):
                tokens.append(operators.pop())
            if token == ")":
                operators.pop()
            else:
                operators.append(token)
                wants_value = True
        else:
            raise ValueError(expression)
    return tokens


def _parse(expression: str, inputs: dict[str, _Sum]) -> _Sum:
    values: list[_Sum] = []
    for token in postfix(expression):
        if token in _BINDING:
            _reduce(token, values)
        else:
            values.append(dict(inputs[token]) if token in inputs else {"": int(token, 0)})
    return values[0]


def _reduce(operator: str, values: list[_Sum]) -> None:
    right = values.pop()
    if operator == "neg":
        values.append(_scaled(right, -1))
    elif operator in ("+", "-"):
        for part, coefficient in _scaled(right, -1 if operator == "-" else 1).items():
            values[-1][part] = values[-1].get(part, 0) + coefficient
    else:
        values.append(_product(operator, _scaled(values.pop(), 1), _scaled(right, 1)))


def _product(operator: str, left: _Sum, right: _Sum) -> _Sum:
    if operator == "*" and _factor_order(right) < _factor_order(left):
        left, right = right, left
    if _is_constant(right):
        constant = right.get("", 0)
        if operator == "*":
            return _scaled(left, constant)
        if constant > 0:
            return _divided(operator, left, constant)
    return {f"{_factor(_text(left))} {operator} {_factor(_text(right))}": 1}


def _factor_order(factor: _Sum) -> tuple[bool, bool, int, str]:
    """Dimensions, then symbols, then a constant."""
    text = _text(factor)
    return _is_constant(factor), _is_symbolic(text), len(text), text


def _divided(operator: str, dividend: _Sum, divisor: int) -> _Sum:
    """Multiples of the divisor are taken out of the division."""
    rest = {part: n for part, n in dividend.items() if n % divisor}
    result = {part: n // divisor for part, n in dividend.items() if part not in rest}
    if operator == "mod":
        result = {}
    if not _is_constant(rest):
        text = _factor(_text(rest))
        inner = _REMAINDER.fullmatch(text)
        if operator == "mod" and len(rest) == 1 and inner and int(inner[2]) % divisor == 0:
            text = inner[1]
        part, coefficient = f"{text} {operator} {divisor}", 1
    else:
        quotient, remainder = divmod(rest.get("", 0), divisor)
        quotient += operator == "ceildiv" and remainder > 0
        part, coefficient = "", remainder if operator == "mod" else quotient
    return result | {part: result.get(part, 0) + coefficient}


def _scaled(value: _Sum, factor: int) -> _Sum:
    return {part: n * factor for part, n in value.items() if n * factor}


def _is_constant(value: _Sum) -> bool:
    return all(not part for part in value)


def _is_symbolic(text: str) -> bool:
    return all(name[0] == "s" for name in _INPUT.findall(text))


def _factor(text: str) -> str:
    return text if text.isalnum() or text[1:].isdigit() else f"({text})"


def _text(value: _Sum) -> str:
    """Dimensions, then symbols, then the constant."""
    value = _scaled(value, 1)
    parts = sorted(value, key=lambda part: (not part, _is_symbolic(part)))
    first_two = parts[:2]
    if all(part.isalnum() and value[part] == 1 for part in first_two):
        parts[:2] = sorted(first_two, key=lambda part: (part[0], int(part[1:])))
    pieces: list[str] = []
    for part in parts:
        coefficient = value[part]
        if pieces:
            pieces.append(" - " if coefficient < 0 else " + ")
            coefficient = abs(coefficient)
        if not part:
            pieces.append(str(coefficient))
        elif coefficient in (1, -1):
            pieces.append(part if coefficient == 1 else f"-{_factor(part)}")
        else:
            pieces.append(f"{_factor(part)} * {coefficient}")
    return "".join(pieces) or "0"
