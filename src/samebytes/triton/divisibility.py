"""Dropping what is known of an integer argument where no choice of Triton's can depend on it.

Triton compiles a kernel anew when an integer stops being a multiple of 16. Only its axis analysis
reads that hint. For each value it finds a divisor, and runs of consecutive and of equal elements.
A divisor has two uses, and both need a run of consecutive elements:

- The addresses in such a run are loaded together, as far as they are aligned.
- Comparing or dividing such a run gives runs of equal elements, which share a mask or a result.

We follow each hint to those uses, and assume the worst of an op that we do not know. A hint is
never needed for a right result, so a mistake here could cost speed and nothing else.
"""

from math import prod
from typing import NamedTuple

from samebytes.dataflow import or_all
from samebytes.ir import syntax, walk
from samebytes.ir.control.region_flow import RegionFlow
from samebytes.ir.core import Module, Operation, Value
from samebytes.triton.ttgir.ops import (
    MEMORY_OPS,
    integer_bits,
    is_elementwise,
    name_of,
    points_somewhere,
    shape_of,
)

_HINT = "tt.divisibility"
_PROMISED_RUNS = "tt.contiguity"
_COPIES = frozenset(
    "arith.extsi arith.extui arith.trunci tt.splat tt.broadcast tt.expand_dims".split()
)
_SUMS = frozenset("arith.addi arith.subi tt.addptr".split())
_QUOTIENTS = frozenset("arith.divsi arith.divui".split())
_REMAINDERS = frozenset("arith.remsi arith.remui".split())
_CHOICES = frozenset("arith.select arith.maxsi arith.maxui arith.minsi arith.minui".split())
_OF_THE_GRID = frozenset("tt.get_program_id tt.get_num_programs".split())
_INDIFFERENT = frozenset(
    """scf.for scf.while scf.if scf.yield scf.condition tt.reduce tt.reduce.return tt.scan
    tt.scan.return tt.assert tt.return ttg.barrier gpu.barrier llvm.intr.assume""".split()
)


class _Axes(NamedTuple):
    """What Triton may find out about a value. `hints` has a bit for each argument whose hint may
    count in its divisor. Of one that `is_arbitrary` it knows no divisor, whatever the hints."""

    hints: int = 0
    may_be_consecutive: bool = False
    is_arbitrary: bool = False
    is_variable: bool = False


_NOTHING = _Axes()
_CONSECUTIVE = _Axes(may_be_consecutive=True)
_ARBITRARY = _Axes(is_arbitrary=True, is_variable=True)


def drop_idle_hints(module: Module, kernel: Operation, threads: int) -> None:
    """`threads` run one program. An argument without a hint may hide another's, hence the loop."""
    arguments = kernel.regions[0].blocks[0].arguments
    listed = syntax.split_list(kernel.signature.attribute("arg_attrs") or "[]")
    attributes = [syntax.entries(each) for each in listed]
    hinted = {
        argument: 1 << number
        for number, argument in enumerate(arguments[: len(attributes)])
        if integer_bits(argument.type) and list(attributes[number]) == [_HINT]
    }
    unhinted = [each for n, each in enumerate(arguments) if not attributes or not attributes[n]]
    while hinted:
        used = _Uses(kernel, hinted, unhinted).hints_that_count(threads)
        if not (idle := [argument for argument, bit in hinted.items() if not bit & used]):
            break
        for argument in idle:
            del hinted[argument]
            listed[arguments.index(argument)] = "{}"
        unhinted += idle
        text = f"[{', '.join(listed)}]"
        kernel.signature = module.signatures.with_attribute(kernel.signature, "arg_attrs", text)


class _Uses:
    """`_in_runs` are the hints that count only if a thread holds neighbouring elements."""

    def __init__(self, kernel: Operation, hinted: dict[Value, int], unhinted: list[Value]) -> None:
        self._axes = {argument: _Axes(bit, is_variable=True) for argument, bit in hinted.items()}
        self._ops = walk.all_ops(kernel)
        self._subtracted = _subtracted_in(self._ops)
        for argument in unhinted:
            self._set(argument, _ARBITRARY if integer_bits(argument.type) else _NOTHING)
        self._carried = [
            pair
            for successor in RegionFlow(kernel).successors
            for edge in successor.edges
            for pair in zip(successor.inputs, edge.values, strict=True)
        ]
        for op in self._ops:
            if name_of(op) == "scf.for":  # It counts from its start, in its steps.
                counter = op.regions[0].blocks[0].arguments[0]
                self._carried += [(counter, op.operands[0]), (counter, op.operands[2])]
            elif name_of(op) in ("cf.br", "cf.cond_br"):
                inputs = [each for block in op.successors for each in block.arguments]
                self._carried += zip(inputs[::-1], op.operands[::-1], strict=False)
            if op.regions and _PROMISED_RUNS in op.signature.attributes:
                inner = [each for block in walk.blocks_of(op) for each in block.arguments]
                self._axes |= dict.fromkeys([*op.results, *inner], _CONSECUTIVE)
        self._always = self._in_runs = 0
        self._has_consecutive_access = self._has_unknown_layout = False

    def hints_that_count(self, threads: int) -> int:
        while self._sweep():
            pass
        shapes = {shape_of(each.type) for op in self._ops for each in op.results}
        if self._has_unknown_layout or any(len(each) > 1 for each in shapes):
            return self._always | self._in_runs
        if self._has_consecutive_access and any(prod(each) > threads for each in shapes):
            return self._always | self._in_runs
        return self._always

    def _sweep(self) -> bool:
        """Whether another is needed."""
        for op in self._ops:
            if name_of(op) not in _INDIFFERENT and not op.successors:
                axes = self._result_of(op, [self._axes.get(e, _NOTHING) for e in op.operands])
                if "tt." in op.signature.attributes:  # As from `tl.multiple_of`.
                    is_stated = _PROMISED_RUNS in op.signature.attributes
                    axes = _Axes(axes.hints, axes.may_be_consecutive or is_stated)
                for result in op.results:
                    if integer_bits(result.type) or points_somewhere(result):
                        self._set(result, axes)
        has_changed = False
        for target, source in self._carried:
            old = self._axes.get(target, _NOTHING)
            self._axes[target] = _joined([old, self._axes.get(source, _NOTHING)])
            has_changed |= self._axes[target] != old
        return has_changed

    def _set(self, value: Value, axes: _Axes) -> None:
        """What is subtracted hides nothing, since a later pass may find that it cancels."""
        self._axes[value] = axes._replace(is_arbitrary=False) if value in self._subtracted else axes

    def _result_of(self, op: Operation, operands: list[_Axes]) -> _Axes:
        name, joined = name_of(op), _joined(operands)
        has_arbitrary = any(each.is_arbitrary for each in operands)
        if name in _COPIES:
            return operands[0]
        if name in _OF_THE_GRID:
            return _ARBITRARY
        if name == "tt.make_range":
            return _CONSECUTIVE
        if name in MEMORY_OPS:
            self._note_access(op, operands[0])
            return _ARBITRARY
        if name in _SUMS:
            is_variable = any(each.is_variable for each in operands)
            hints = 0 if has_arbitrary else joined.hints
            return _Axes(hints, joined.may_be_consecutive, has_arbitrary, is_variable)
        if name == "arith.muli":
            is_consecutive = self._keeps_runs(op, 0) or self._keeps_runs(op, 1)
            is_variable = any(each.is_variable for each in operands)
            return _Axes(joined.hints, is_consecutive, is_variable=is_variable)
        if name in _CHOICES:
            return joined
        if name in _QUOTIENTS or name in _REMAINDERS or name == "arith.cmpi":
            if joined.may_be_consecutive and not has_arbitrary:
                self._in_runs |= joined.hints
            if name in _QUOTIENTS:
                return _ARBITRARY if operands[1].is_variable else joined
            if name in _REMAINDERS and has_arbitrary:
                return _ARBITRARY._replace(may_be_consecutive=joined.may_be_consecutive)
            return joined if name in _REMAINDERS else _NOTHING
        if is_elementwise(op):
            if joined.may_be_consecutive and len(operands) > 1:  # A shift may divide.
                self._in_runs |= joined.hints
            return joined
        self._always |= joined.hints
        self._has_unknown_layout = True
        return _CONSECUTIVE

    def _note_access(self, op: Operation, pointer: _Axes) -> None:
        if pointer.may_be_consecutive:
            self._has_consecutive_access = True
            self._in_runs |= pointer.hints
        if MEMORY_OPS[name_of(op)].is_atomic and shape_of(op.operands[0].type):
            self._has_unknown_layout = True  # On AMD, neighbouring threads may share one.

    def _keeps_runs(self, product: Operation, side: int) -> bool:
        """Only a factor of 1 does, and Triton has already folded one that is written out."""
        run, factor = product.operands[side], product.operands[1 - side]
        is_literal = factor.definer is not None and factor.definer.signature.facts.constant
        may_be_one = not is_literal and not self._axes.get(factor, _NOTHING).is_variable
        return may_be_one and self._axes.get(run, _NOTHING).may_be_consecutive


def _subtracted_in(ops: list[Operation]) -> set[Value]:
    subtracted = set()
    for op in reversed(ops):
        if name_of(op) == "arith.subi":
            subtracted.add(op.operands[1])
        if (name_of(op) in _COPIES or name_of(op) in _SUMS) and op.results[0] in subtracted:
            subtracted.update(op.operands)
    return subtracted


def _joined(all_axes: list[_Axes]) -> _Axes:
    hints = or_all([each.hints for each in all_axes])
    return _Axes(hints, any(each.may_be_consecutive for each in all_axes))
