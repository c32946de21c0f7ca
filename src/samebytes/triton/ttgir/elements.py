"""Each element of an integer or a pointer, as a term of its index, the trips and the inputs."""

import re
from collections.abc import Callable

from samebytes.ir.attributes import integer
from samebytes.ir.control.cfg import forwarded_operands, reverse_post_order
from samebytes.ir.core import Block, Operation, Region, Value
from samebytes.races.polynomials import Factors, difference
from samebytes.races.terms import (
    LOAD,
    TRUE,
    ZERO,
    Term,
    any_of,
    apply,
    constant,
)
from samebytes.triton.ttgir import arithmetic, recurrences
from samebytes.triton.ttgir.function import Ttgir
from samebytes.triton.ttgir.inputs import Inputs
from samebytes.triton.ttgir.ops import (
    LOADS,
    MEMORY_OPS,
    bytes_pointed_at,
    integer_bits,
    mask_of,
    name_of,
    points_somewhere,
    tells_threads_apart,
)
from samebytes.triton.ttgir.rearranging import Index, source_of

_INTEGER = re.compile(r"(?:dense<)?(-?\d+|true|false)>?(?: : .*)?")
_DEEPEST = 150
_DEEPEST_SUM = 24


class ThreadDependentError(Exception):
    """A value is not the same in all threads that hold it."""


class Elements:
    """A pointer's term is the byte that it points at, counted from its argument. `unchanged` gives
    the one tensor that a load reads, unless the kernel may have written to that before."""

    def __init__(
        self, kernel: Ttgir, inputs: Inputs, unchanged: Callable[[Operation], Value | None]
    ) -> None:
        self._kernel = kernel
        self._inputs = inputs
        self._unchanged = unchanged
        self._terms: dict[tuple[Value, Index], Term] = {}
        self._unsolved: dict[
            Value, tuple[Index, Term]
        ] = {}  # Carried values, each with a stand-in.
        self._reached: dict[Region, dict[Block, Term]] = {}
        self._depth = 0

    def at(self, value: Value, index: Index = ()) -> Term:
        while source := source_of(value, index):
            value, index = source
        index = index if value.type.startswith(("tensor<", "!ttg.memdesc")) else ()
        if (value, index) not in self._terms:
            self._depth += 1
            term = self._computed(value, index) if self._depth < _DEEPEST else None
            self._depth -= 1
            if term is None or not term.is_known:
                term = self._unknown(value, index)
            elif term.depth > _DEEPEST_SUM and term.op in ("add", "sub"):
                term = difference(term, ZERO)
            self._terms[value, index] = term
        return self._terms[value, index]

    def address(self, op: Operation, index: Index) -> Term:
        memory = MEMORY_OPS[name_of(op)]
        pointer = op.operands[memory.pointer]
        if memory.offsets is None:
            return self.at(pointer, index)
        return self._advanced(pointer, op.operands[memory.offsets], index)

    def count(self, loop: Operation) -> Term:
        """Of the trips of an `scf.for`."""
        start, end, step = map(self.at, loop.operands[:3])
        length = apply("sub", end, start)
        if step.number != 1:
            length = apply("floordiv", apply("add", length, apply("sub", step, 1)), step)
        return apply("max", length, 0)

    def reaches(self, region: Region) -> dict[Block, Term]:
        """When each of its blocks is run, in an order in which they can be."""
        if region not in self._reached:
            reached = self._reached[region] = {}
            for block in reverse_post_order(region):
                ways = [taken for taken, _ in self._edges_to(block, reached)]
                reached[block] = any_of(ways) if reached else TRUE
        return self._reached[region]

    def _edges_to(
        self, target: Block, reached: dict[Block, Term]
    ) -> list[tuple[Term, list[Value]]]:
        edges = []
        for block, condition in reached.items():
            branch = block.operations[-1]
            for number, successor in enumerate(branch.successors):
                if successor is target:
                    taken = self.at(branch.operands[0]) if len(branch.successors) > 1 else TRUE
                    taken = apply("not", taken) if number else taken
                    span = forwarded_operands(branch)[number]
                    values = branch.operands[span.start : span.stop]
                    edges.append((apply("and", condition, taken), values))
        return edges

    def _computed(self, value: Value, index: Index) -> Term | None:
        if (op := value.definer) is None:
            return self._block_argument(value, index)
        name = name_of(op)
        if tells_threads_apart(op):
            raise ThreadDependentError
        if arithmetic.is_followed(op):
            return arithmetic.computed(op, [self.at(each, index) for each in op.operands])
        if name == "arith.constant":
            is_splat = not re.search(r'[\["]', op.signature.attribute("value") or "")
            return _constant(op) or self._unknown(
                value, (ZERO,) * len(index) if is_splat else index
            )
        if name == "arith.select":
            return apply("if_then_else", *[self.at(each, index) for each in op.operands])
        if name == "tt.make_range":
            return apply("add", index[0], integer(op.signature, "start"))
        if name in ("tt.get_program_id", "tt.get_num_programs"):
            of_axis = self._inputs.program if name.endswith("id") else self._inputs.programs
            return of_axis(integer(op.signature, "axis"))
        if name == "tt.addptr":
            return self._advanced(op.operands[0], op.operands[1], index)
        if name == "tt.int_to_ptr":
            return self._from_integer(op.operands[0], index)
        if name == "tt.bitcast" and points_somewhere(value):
            return self.at(op.operands[0], index)
        if name == "tt.join":
            left, right = [self.at(each, index[:-1]) for each in op.operands]
            return apply("if_then_else", apply("eq", index[-1], 0), left, right)
        if name == "tt.gather":
            axis, chosen = integer(op.signature, "axis"), self.at(op.operands[1], index)
            return self.at(op.operands[0], (*index[:axis], chosen, *index[axis + 1 :]))
        if name in LOADS:
            return self._loaded(op, index)
        return self._result_of_regions(op, op.results.index(value), index)

    def _result_of_regions(self, op: Operation, number: int, index: Index) -> Term | None:
        name = name_of(op)
        if name == "scf.if":
            arms = [each.blocks[0].operations[-1].operands[number] for each in op.regions]
            return apply(
                "if_then_else", self.at(op.operands[0]), *[self.at(e, index) for e in arms]
            )
        if name == "scf.for":
            carried = self.at(op.regions[0].blocks[0].arguments[number + 1], index)
            return carried.replacing({self._inputs.key(op): self.count(op)})
        if name == "tt.call" and op.regions:
            ends = [(e, block.operations[-1]) for block, e in self.reaches(op.regions[0]).items()]
            ways = [(each, end.operands) for each, end in ends if not end.successors]
            return self._chosen(ways, number, index)
        return None

    def _block_argument(self, value: Value, index: Index) -> Term | None:
        owner, block = self._kernel.owners[value]
        number, name = block.arguments.index(value), name_of(owner)
        if block is not owner.regions[0].blocks[0] and name in ("tt.func", "tt.call"):
            return self._chosen(
                self._edges_to(block, self.reaches(owner.regions[0])), number, index
            )
        if name == "tt.func":
            return self._argument(value)
        if name == "tt.call":
            return self.at(owner.operands[number], index)
        if name == "scf.for" and number == 0:
            start, _, step = map(self.at, owner.operands[:3])
            return apply("add", start, apply("mul", self._inputs.trip(owner), step))
        if name == "scf.while" and block is owner.regions[1].blocks[0]:
            return self.at(owner.regions[0].blocks[0].operations[-1].operands[number + 1], index)
        if name in ("scf.for", "scf.while"):
            from_end = number - len(block.arguments)
            first = owner.operands[from_end]
            following = owner.regions[-1].blocks[0].operations[-1].operands[from_end]
            return self._carried(value, first, following, index)
        return None

    def _chosen(self, ways: list[tuple[Term, list[Value]]], number: int, index: Index) -> Term:
        result = self.at(ways[-1][1][number], index)
        for condition, values in ways[:-1]:
            result = apply("if_then_else", condition, self.at(values[number], index), result)
        return result

    def _carried(self, value: Value, first: Value, following: Value, index: Index) -> Term | None:
        if value in self._unsolved:
            return self._unsolved[value][1] if self._unsolved[value][0] == index else None
        trip = self._inputs.trip(self._kernel.owners[value][0])
        own = Term(LOAD, trip, datum=self._inputs.key((value, "unsolved")))
        self._unsolved[value], known = (index, own), len(self._terms)
        rule = self.at(following, index)
        del self._unsolved[value]
        for key in list(self._terms)[known:]:
            if own.datum in self._terms[key].variables:
                del self._terms[key]
        unknown = self._unknown(value, index)
        return recurrences.solved(self.at(first, index), rule, own, trip, unknown)

    def _loaded(self, op: Operation, index: Index) -> Term | None:
        tensor, result = self._unchanged(op), op.results[0]
        if tensor is None or op.signature.attribute("isVolatile") == "true":
            return None
        length, factors = bytes_pointed_at(op.operands[0].type), Factors()
        address = factors.polynomial(self.address(op, index))
        if any(each % length for each in address.values()):
            return None
        element = factors.term({monomial: each // length for monomial, each in address.items()})
        loaded = self._inputs.element(tensor, 8 * length, element)
        if (mask := mask_of(op)) is None:
            return loaded
        has_other = op.operands[-1] is not mask
        other = self.at(op.operands[-1], index) if has_other else self._unknown(result, index)
        return apply("if_then_else", self.at(mask, index), loaded, other)

    def _argument(self, value: Value) -> Term | None:
        if points_somewhere(value):
            return ZERO
        return self._inputs.argument(value) if integer_bits(value.type) else None

    def _advanced(self, pointer: Value, offset: Value, index: Index) -> Term:
        steps = self.at(offset, index)
        if integer_bits(offset.type) == 1:
            steps = apply("if_then_else", steps, -1, 0)
        return apply(
            "add", self.at(pointer, index), apply("mul", steps, bytes_pointed_at(pointer.type))
        )

    def _from_integer(self, integer: Value, index: Index) -> Term:
        return self.at(integer, index)

    def _unknown(self, value: Value, index: Index) -> Term:
        return self._inputs.unknown(value, index)


class Targets(Elements):
    """Here a pointer's term is the number of the argument that it came from, or else -1."""

    def __init__(self, elements: Elements) -> None:
        super().__init__(elements._kernel, elements._inputs, lambda _: None)
        self._elements = elements

    def at(self, value: Value, index: Index = ()) -> Term:
        if points_somewhere(value):
            return super().at(value, index)
        return self._elements.at(value, index)

    def _argument(self, value: Value) -> Term:
        return constant(self._kernel.arguments.index(value))

    def _advanced(self, pointer: Value, offset: Value, index: Index) -> Term:
        return self.at(pointer, index)

    def _from_integer(self, integer: Value, index: Index) -> Term:
        return constant(-1)

    def _unknown(self, value: Value, index: Index) -> Term:
        return self._inputs.unknown(value, index, "target")


def _constant(op: Operation) -> Term | None:
    match = _INTEGER.fullmatch(op.signature.attribute("value") or "")
    if match is None or not integer_bits(op.results[0].type):
        return None
    return constant(match[1] == "true" if match[1].isalpha() else int(match[1]))
