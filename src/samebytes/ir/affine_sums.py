"""Simplifying an affine map to sums of products and quotients, and spelling it as MLIR would."""

from samebytes.hints import Final, TypeAlias, final
from samebytes.ir.affine import AffineMap, compute

Sum: TypeAlias = "dict[_Atom, int]"  # The coefficient of each.


@final
class _Atom:
    """An input, or a product or quotient of two sums. `inputs` are in the order of `text`."""

    def __init__(self, text: str, inputs: list[str], kind: str, operands: list[Sum]) -> None:
        self.text = text
        self.inputs = inputs
        self.kind = kind
        self.operands = operands


_ONE: Final = _Atom("", [], "", [])


def simplified(affine: AffineMap, names: list[str]) -> tuple[str, list[str]]:
    """Put `names`, such as `d3` and `s0`, in place of the inputs.

    Like terms are combined, and the inputs still used are renumbered as they first appear.
    Returns the new map, and which of `names` each of its dimensions and symbols is.
    """
    algebra = _Algebra()
    results = affine.fold([algebra.input(name) for name in names], _constant, algebra.combine)
    used = list(dict.fromkeys([name for each in results for name in _inputs(each)]))
    dimensions = {old: f"d{new}" for new, old in enumerate([x for x in used if x[0] == "d"])}
    symbols = {old: f"s{new}" for new, old in enumerate([x for x in used if x[0] == "s"])}
    texts = [_text(each) for each in algebra.renamed(results, dimensions | symbols)]
    head = f"({', '.join(dimensions.values())})"
    if symbols:
        head += f"[{', '.join(symbols.values())}]"
    return f"affine_map<{head} -> ({', '.join(texts)})>", [*dimensions, *symbols]


@final
class _Algebra:
    """Atoms are interned, each after those that it is made of."""

    def __init__(self) -> None:
        self._atoms: dict[str, _Atom] = {}

    def input(self, name: str) -> Sum:
        return {self._atoms.setdefault(name, _Atom(name, [name], "", [])): 1}

    def combine(self, kind: str, left: Sum, right: Sum) -> Sum:
        if kind == "+":
            return left | {atom: left.get(atom, 0) + n for atom, n in right.items() if n}
        left, right = _scaled(left, 1), _scaled(right, 1)
        if kind == "*" and _factor_order(right) < _factor_order(left):
            left, right = right, left
        if _is_constant(right):
            if kind == "*":
                return _scaled(left, right.get(_ONE, 0))
            if right.get(_ONE, 0) > 0:
                return self._divided(kind, left, right[_ONE])
        return {self._atom(kind, left, right): 1}

    def renamed(self, sums: list[Sum], names: dict[str, str]) -> list[Sum]:
        """New names may order factors anew, so every atom is made again."""
        other, new = _Algebra(), {_ONE: _constant(1)}

        def rebuilt(old: Sum) -> Sum:
            total: Sum = {}
            for atom in _ordered(old):
                total = other.combine("+", total, _scaled(new[atom], old[atom]))
            return total

        for atom in self._atoms.values():
            if all(name in names for name in atom.inputs):
                parts = [rebuilt(each) for each in atom.operands]
                new[atom] = (
                    other.combine(atom.kind, *parts) if parts else other.input(names[atom.text])
                )
        return [rebuilt(each) for each in sums]

    def _divided(self, kind: str, dividend: Sum, divisor: int) -> Sum:
        """Multiples of the divisor are taken out of the division."""
        rest = {atom: n for atom, n in dividend.items() if n % divisor}
        whole = {a: n // divisor for a, n in dividend.items() if a not in rest and kind != "mod"}
        if _is_constant(rest):
            return self.combine("+", whole, _constant(compute(kind, rest.get(_ONE, 0), divisor)))
        inner = next(iter(rest))
        if kind == inner.kind == "mod" and rest == {inner: 1} and _is_constant(inner.operands[1]):
            modulus = inner.operands[1].get(_ONE, 0)
            rest = inner.operands[0] if modulus > 0 and modulus % divisor == 0 else rest
        return self.combine("+", whole, {self._atom(kind, rest, _constant(divisor)): 1})

    def _atom(self, kind: str, left: Sum, right: Sum) -> _Atom:
        text = f"{_factor(_text(left))} {kind} {_factor(_text(right))}"
        inputs = list(dict.fromkeys(_inputs(left) + _inputs(right)))
        return self._atoms.setdefault(text, _Atom(text, inputs, kind, [left, right]))


def _constant(number: int) -> Sum:
    return {_ONE: number}


def _scaled(value: Sum, factor: int) -> Sum:
    return {atom: n * factor for atom, n in value.items() if n * factor}


def _is_constant(value: Sum) -> bool:
    return all(atom is _ONE for atom in value)


def _inputs(value: Sum) -> list[str]:
    return [name for atom in _ordered(value) for name in atom.inputs]


def _are_symbols(names: list[str]) -> bool:
    return all(name[0] == "s" for name in names)


def _factor_order(factor: Sum) -> tuple[bool, bool, int, str]:
    """Dimensions, then symbols, then a constant."""
    text = _text(factor)
    return _is_constant(factor), _are_symbols(_inputs(factor)), len(text), text


def _ordered(value: Sum) -> list[_Atom]:
    """Dimensions, then symbols, then the constant. MLIR sorts the first two if they are bare."""
    atoms = sorted(_scaled(value, 1), key=lambda atom: (atom is _ONE, _are_symbols(atom.inputs)))
    if all(atom is not _ONE and not atom.kind and value[atom] == 1 for atom in atoms[:2]):
        atoms[:2] = sorted(atoms[:2], key=lambda atom: (atom.text[0], int(atom.text[1:])))
    return atoms


def _factor(text: str) -> str:
    return text if text.isalnum() or text[1:].isdigit() else f"({text})"


def _text(value: Sum) -> str:
    pieces: list[str] = []
    for atom in _ordered(value):
        coefficient = value[atom]
        if pieces:
            pieces.append(" - " if coefficient < 0 else " + ")
            coefficient = abs(coefficient)
        if atom is _ONE:
            pieces.append(str(coefficient))
        elif coefficient in (1, -1):
            pieces.append(atom.text if coefficient == 1 else f"-{_factor(atom.text)}")
        else:
            pieces.append(f"{_factor(atom.text)} * {coefficient}")
    return "".join(pieces) or "0"
