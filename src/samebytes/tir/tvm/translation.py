"""From TIR to our IR: an op for each statement, after an op for each expression in it.

Variables and constants are arguments of the function. A variable becomes a new argument wherever
its meaning changes, so all the uses of one argument see the same definition.
"""

import struct
from collections.abc import Hashable
from typing import Any, Final, final

from tvm import ir, tirx
from tvm.ir import prim

from samebytes.ir import walk
from samebytes.ir.core import Block, Operation, Region, Value
from samebytes.ir.facts import FactBook
from samebytes.ir.signature import Signature, Signatures
from samebytes.tir.tvm import kernels, op_facts
from samebytes.tir.tvm.node_kinds import (
    ATOMS,
    SIMPLE_STATEMENTS,
    bodies_of,
    elements,
    expressions_of,
    variables_of,
)
from samebytes.tir.tvm.op_facts import ANYTHING, NOTHING, READS, TRAPS

_INTEGER: Final[Any] = prim.IntImm
_FLOAT: Final[Any] = prim.FloatImm
_UNOPENED: Final = -1  # In place of the number of a node's parts.


@final
class Origin:
    """An op's node, with the values of its expressions in the order in which it has them."""

    def __init__(self, node: Any, values: list[Value]) -> None:
        self.node = node
        self.values = values


@final
class Translation:
    """`origins` has every op but `root`, and `atoms` the node of each argument.

    A value is *confined* if it may trap, read or worse, and its statement need not evaluate it, or
    not just once before all else. So is every load of a kernel. `_confined` has the worst that each
    such value may do.
    """

    def __init__(self, body: Any) -> None:
        self.signatures = Signatures(FactBook(op_facts.FACTS))
        self.origins: dict[Operation, Origin] = {}
        self.atoms: dict[Value, Any] = {}
        self._arguments: dict[Hashable, Value] = {}
        self._confined: dict[Value, int] = {}
        self._dtypes: dict[int, str] = {}
        self._has_volatile_memory = False
        self._thread: Any = None  # The innermost.
        self.is_kernel = kernels.launches_threads(body)

        self.root = Operation(self.signatures.get("tir.statement", "", "", (), ()), [])
        walk.run(self._add_region(self.root, body))
        self.root.regions[0].blocks[0].arguments = list(self.atoms)

    def _add_region(self, region_op: Operation, body: Any) -> walk.Task:
        block, defined, pending = Block(), [], [body]
        region_op.regions += (Region([block]),)
        while pending:
            if type(node := pending.pop()) is tirx.SeqStmt:
                pending += elements(node.seq)[::-1]
                continue
            op = self._add_statement(node, block.operations)
            if type(node) in SIMPLE_STATEMENTS:
                continue
            self._forget(variables := variables_of(node))
            outer = self._thread
            if (thread := kernels.thread_of(node)) is not None:
                self._thread = thread
            for each in bodies_of(node):
                yield self._add_region(op, each)
            self._thread = outer
            if op.regions:
                self._forget(variables)
            else:
                defined += variables
        self._forget(defined)

    def _forget(self, variables: list[Any]) -> None:
        for variable in variables:
            self._arguments.pop(variable.__chandle__(), None)

    def _add_statement(self, node: Any, out: list[Operation]) -> Operation:
        if type(node) is tirx.AllocBuffer:
            self._has_volatile_memory |= any("volatile" in key for key in node.annotations)
        start = len(out)
        # A loop evaluates its condition on every trip, and in C its extent too.
        values, hazard = self._add_expressions(node, type(node) in (tirx.While, tirx.For), out)
        if hazard == ANYTHING:  # It may write or exit between any two of its other parts.
            del out[start:]
            values, _ = self._add_expressions(node, True, out)
        signature = self.signatures.get(op_facts.statement_op(node, hazard), "", "", (), ())
        out.append(op := Operation(signature, list(values)))
        self.origins[op] = Origin(node, values)
        return op

    def _add_expressions(
        self, statement: Any, confines: bool, out: list[Operation]
    ) -> tuple[list[Value], int]:
        """The values of its expressions, and the worst that any of them may do."""
        values: list[Value] = []
        worst = NOTHING
        stack = self._opened(statement, confines)
        while stack:
            node, is_guarded, count = stack.pop()
            if type(node) in ATOMS:
                values.append(self._argument(node))
            elif count == _UNOPENED:
                parts = self._opened(node, is_guarded)
                stack += [(node, is_guarded, len(parts)), *parts]
            else:
                start = len(values) - count
                value, hazard = self._add_op(Origin(node, values[start:]), is_guarded, out)
                values[start:] = [value]
                worst = max(worst, hazard)
        return values, worst

    def _opened(self, node: Any, is_guarded: bool) -> list[tuple[Any, bool, int]]:
        """Its expressions for the stack, the last first. One that must stay has no parts."""
        parts, guard = expressions_of(node), op_facts.first_guarded(node)
        if self._thread is None and not guard:
            return [(part, is_guarded, _UNOPENED) for part in parts[::-1]]
        kept = [] if self._thread is None else kernels.kept_as_written(node, parts, self._thread)
        return [
            (parts[index], is_guarded or 0 < guard <= index, 0 if index in kept else _UNOPENED)
            for index in range(len(parts) - 1, -1, -1)
        ]

    def _add_op(self, origin: Origin, is_guarded: bool, out: list[Operation]) -> tuple[Value, int]:
        node, operands = origin.node, origin.values
        if not operands:  # A kind of node that we do not know, or one that must stay.
            self._confined[value := self._argument(node)] = ANYTHING
            return value, ANYTHING
        kind, dtype = type(node).__name__, self._dtype(node)
        hazard = op_facts.hazard_of(node, dtype)
        for operand in operands:
            if operand in self._confined:
                hazard = max(hazard, self._confined[operand])
        if hazard == READS and self._has_volatile_memory:
            hazard = ANYTHING
        if hazard == NOTHING:
            name, kind = op_facts.total_op(kind, dtype)
        elif is_guarded or (hazard == READS and self.is_kernel):
            name = "tir.confined"
        else:
            name = "tir.trapping" if hazard == TRAPS else "tir.reading"
        out.append(op := Operation(self._signature(name, kind, operands, dtype), list(operands)))
        self.origins[op] = origin
        if name == "tir.confined":
            self._confined[op.results[0]] = hazard
        return op.results[0], hazard

    def _signature(self, name: str, kind: str, operands: list[Value], dtype: str) -> Signature:
        return self.signatures.get(name, kind, "", ("",) * len(operands), (dtype,))

    def _argument(self, node: Any) -> Value:
        key: Hashable
        if type(node) is _INTEGER:
            key = self._dtype(node), node.value
        elif type(node) is _FLOAT:
            key = self._dtype(node), struct.pack("d", node.value)
        else:
            key = node.__chandle__()
        if (value := self._arguments.get(key)) is None:
            self._arguments[key] = value = Value("")
            self.atoms[value] = node
        return value

    def _dtype(self, node: Any) -> str:
        """Any other than a primitive type gets a name of its own."""
        type = node.ty
        if (key := type.__chandle__()) not in self._dtypes:
            is_primitive = isinstance(type, ir.PrimType)
            self._dtypes[key] = str(type.dtype) if is_primitive else f"!{len(self._dtypes)}"
        return self._dtypes[key]
