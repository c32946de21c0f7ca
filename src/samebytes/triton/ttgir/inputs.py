"""The variables of terms: arguments, program ids, trips, data, and what we do not follow."""

from collections.abc import Callable
from functools import partial

from samebytes.ir.core import Operation, Value
from samebytes.races.kernels import Input, Origin
from samebytes.races.terms import LOAD, Term, apply, constant, sum_of, variable
from samebytes.races.tiles.description import TileKernel
from samebytes.triton.ttgir.function import Ttgir
from samebytes.triton.ttgir.launches import Launch
from samebytes.triton.ttgir.ops import integer_bits, is_up_to_data, name_of, shape_of
from samebytes.triton.ttgir.rearranging import Index, flattened

_MOST_PROGRAMS = (1 << 31) - 1
_TRIP_BITS = 32


class Inputs:
    """Each is entered in `described` when it is first asked for. `asked` has the arguments whose
    values the launch gave, and `uses_grid` says whether its grid counted."""

    def __init__(self, kernel: Ttgir, launch: Launch, described: TileKernel) -> None:
        self.asked: dict[str, int] = {}
        self.uses_grid = False
        self._kernel = kernel
        self._launch = launch
        self._described = described
        self._keys: dict[object, int] = {}

    def key(self, subject: object, on_first: Callable[[int], object] = lambda _: None) -> int:
        if subject not in self._keys:
            self._keys[subject] = len(self._keys) + 1
            on_first(self._keys[subject])
        return self._keys[subject]

    def trip(self, loop: Operation) -> Term:
        return variable(self.key(loop))

    def argument(self, value: Value) -> Term:
        name, bits = self._kernel.argument_name(value), integer_bits(value.type)
        lowest, highest = _range_of(bits)
        if name in self._launch.numbers:
            number = self.asked[name] = self._launch.numbers[name]
            return constant(number - (1 << bits) if number > highest else number)

        def enter(key: int) -> None:
            self._described.inputs[key] = Input(name, lowest, highest)
            self._described.arguments.append(key)
            if (divisor := self._kernel.divisor(value)) > 1:
                rest = apply("floormod", variable(key), divisor)
                self._described.assumptions.append(apply("eq", rest, 0))

        return variable(self.key(value, enter))

    def programs(self, axis: int) -> Term:
        if self._launch.grid:
            return constant(self._most_programs(axis))
        number = Input(f"num_programs({axis})", 1, _MOST_PROGRAMS)

        def enter(key: int) -> None:
            self._enter(number, key)
            self._described.assumptions.append(apply("lt", self.program(axis), variable(key)))

        return variable(self.key(number, enter))

    def program(self, axis: int) -> Term:
        number = Input(f"program_id({axis})", 0, self._most_programs(axis) - 1)

        def enter(key: int) -> None:
            self._enter(number, key)
            self._described.programs.append(key)

        return variable(self.key(number, enter))

    def _most_programs(self, axis: int) -> int:
        self.uses_grid = True
        return self._launch.grid[axis] if self._launch.grid else _MOST_PROGRAMS

    def element(self, tensor: Value, bits: int, index: Term) -> Term:
        """As it is when the kernel starts."""
        table = Input(self._kernel.argument_name(tensor), *_range_of(bits), is_tensor=True)
        return Term(LOAD, index, datum=self.key((tensor, bits), partial(self._enter, table)))

    def unknown(self, value: Value, index: Index, aspect: object = None) -> Term:
        """All that is known of it is that one element has one value in one trip."""
        op = value.definer or self._kernel.owners[value][0]
        loops = self._kernel.loops_around(op)
        if not value.definer and name_of(op) in ("scf.for", "scf.while"):
            loops.insert(0, op)

        def enter(key: int) -> None:
            self._described.unknowns[key] = Origin(partial(self._kernel.place, op))
            if is_up_to_data(op):
                self._described.conditions.append(key)

        parts = [flattened(index, shape_of(value.type))]
        parts += [apply("mul", self.trip(e), 1 << _TRIP_BITS * n) for n, e in enumerate(loops, 1)]
        term = Term(LOAD, sum_of(parts), datum=self.key((value, "unknown", aspect), enter))
        return apply("ne", term, 0) if integer_bits(value.type) == 1 else term

    def has_unknowns(self, term: Term) -> bool:
        return not term.is_known or any(key in self._described.unknowns for key in term.variables)

    def _enter(self, new: Input, key: int) -> None:
        self._described.inputs[key] = new


def _range_of(bits: int) -> tuple[int, int]:
    return (0, 1) if bits == 1 else (-1 << bits - 1, (1 << bits - 1) - 1)
