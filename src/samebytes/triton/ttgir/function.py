"""A kernel's function with its callees copied in, and what is known of it before any launch."""

import linecache
import os
import re
from collections.abc import Callable
from functools import cache, cached_property

from samebytes.errors import InputError
from samebytes.ir import syntax, walk
from samebytes.ir.attributes import number_in
from samebytes.ir.cloning import clone
from samebytes.ir.control.cfg import FlowGraph, forwarded_operands
from samebytes.ir.control.region_flow import RegionFlow
from samebytes.ir.core import Block, Module, Operation, Region, Value
from samebytes.ir.symbols import referenced_name, symbol_name
from samebytes.races.findings import Place
from samebytes.triton.ttgir.locations import Frame, frames_of, name_in
from samebytes.triton.ttgir.ops import CONTROL, name_of

_LIBRARIES = re.compile(r"[/\\](?:triton[/\\]language|_inductor[/\\]runtime)[/\\]")
_MOST_OPS = 200_000
_FOLLOWED = (*CONTROL, "ttg.warp_specialize", "ttg.warp_specialize.partitions")


class Ttgir:
    """A call has a copy of its callee for a region. `ops` are in the program's order, without those
    inside a reduction or the like. Each value that control flow carries has its `sources`.
    `ttir` gives the module that it was made from, if that is at hand."""

    def __init__(self, module: Module, ttir: Callable[[], Module | None]) -> None:
        self.module = module
        self.ttir = cache(ttir)
        self._functions = {
            symbol_name(op): op for op in walk.all_ops(module.root) if name_of(op) == "tt.func"
        }
        attributes = module.root.signature
        self.target = (attributes.attribute("ttg.target") or "").strip('"')
        self.warps = number_in(attributes.attribute('"ttg.num-warps"')) or 0
        self.warp_size = number_in(attributes.attribute('"ttg.threads-per-warp"')) or 32
        self.blocks = number_in(attributes.attribute('"ttg.num-ctas"')) or 1
        self.entry = clone([self._only_kernel()], {})[0]
        self.name = symbol_name(self.entry)
        self.arguments = self.entry.regions[0].blocks[0].arguments
        self.ops: list[Operation] = []
        self.parents: dict[Operation, Operation] = {}
        self.owners: dict[Value, tuple[Operation, Block]] = {}  # Of block arguments.
        self.ends: dict[Operation, int] = {}  # How many of `ops` are before it or within it.
        self.sources: dict[Value, list[Value]] = {}
        self._add_regions_of(self.entry, ())
        self.order = {op: number for number, op in enumerate(self.ops)}
        for successor in RegionFlow(self.entry).successors:
            if name_of(successor.region_op).startswith("scf."):
                for edge in successor.edges:
                    self._connect(successor.inputs, edge.values)

    @property
    def gpu(self) -> str:
        kind, _, architecture = self.target.partition(":")
        return f"sm_{architecture}" if kind == "cuda" else architecture

    @cached_property
    def users(self) -> dict[Value, list[Operation]]:
        users: dict[Value, list[Operation]] = {}
        for op in self.ops:
            inner = [] if name_of(op) in _FOLLOWED else walk.all_ops(op)
            for operand in [value for each in [op, *inner] for value in each.operands]:
                users.setdefault(operand, []).append(op)
        return users

    def within(self, op: Operation) -> list[Operation]:
        return self.ops[self.order[op] + 1 : self.ends[op]]

    def loops_around(self, op: Operation) -> list[Operation]:
        """The innermost first."""
        loops = []
        while op in self.parents:
            op = self.parents[op]
            loops += [op] if name_of(op) in ("scf.for", "scf.while") else []
        return loops

    def frames(self, op: Operation) -> tuple[Frame, ...]:
        return frames_of(op.location, self.module.aliases)

    def has_line(self, op: Operation) -> bool:
        return any(each.file != "<stdin>" for each in self.frames(op))

    def place(self, op: Operation) -> Place:
        """Without lines of Python, that is its line in the TTGIR."""
        frames, source = self.frames(op), self.module.source
        frames = tuple(each for each in frames if not _LIBRARIES.search(each.file)) or frames
        if not frames or frames[0].file == "<stdin>":
            line = frames[0].line if frames else source.place_in_file(op.position)[0]
            file = source.name if os.path.isfile(source.name) else ""
            return Place(name_of(op), file, line if file else 0, name_of(op) if file else "")
        file, line, _ = frames[0]
        return Place(name_of(op), file, line, linecache.getline(file, line).strip())

    def argument_name(self, argument: Value) -> str:
        name = name_in(argument.location, self.module.aliases)
        return name or f"argument {self.arguments.index(argument)}"

    def divisor(self, argument: Value) -> int:
        listed = syntax.split_list(self.entry.signature.attribute("arg_attrs") or "[]")
        attributes = syntax.entries(listed[self.arguments.index(argument)]) if listed else {}
        return number_in(attributes.get("tt.divisibility")) or 1

    def _only_kernel(self) -> Operation:
        name, functions = self.module.source.name, self._functions.values()
        if not functions or not self.warps or not self.target:
            message = "this is no TTGIR, whose module has a ttg.target and a ttg.num-warps"
            raise InputError(message, name)
        kernels = [e for e in functions if e.signature.attribute("sym_visibility") != '"private"']
        if len(kernels) != 1 or not kernels[0].regions[0].blocks:
            raise InputError(f"it should define one kernel, and has {len(kernels)}", name)
        return kernels[0]

    def _add_regions_of(self, owner: Operation, callers: tuple[str, ...]) -> None:
        for block in [each for region in owner.regions for each in self._blocks(region)]:
            self.owners |= dict.fromkeys(block.arguments, (owner, block))
            for op in block.operations:
                self.ops.append(op)
                self.parents[op] = owner
                if name_of(op) == "tt.call":
                    self._copy_callee(op, callers)
                elif name_of(op) in _FOLLOWED:
                    self._add_regions_of(op, callers)
                self.ends[op] = len(self.ops)
                if name_of(op) == "tt.return":
                    self._connect(owner.results, op.operands)
                for target, span in zip(op.successors, forwarded_operands(op), strict=False):
                    self._connect(target.arguments, op.operands[span.start : span.stop])

    def _blocks(self, region: Region) -> list[Block]:
        graph = FlowGraph(region)
        if graph.has_cycle():
            raise InputError("its loops should be those of scf", self.module.source.name)
        return graph.blocks

    def _copy_callee(self, call: Operation, callers: tuple[str, ...]) -> None:
        name = referenced_name(call)
        if name in callers or len(self.ops) > _MOST_OPS:
            raise InputError("its calls recur, or are too many", self.module.source.name)
        if name in self._functions and self._functions[name].regions[0].blocks:
            call.regions = clone([self._functions[name]], {})[0].regions
            self._connect(call.regions[0].blocks[0].arguments, call.operands)
            self._add_regions_of(call, (*callers, name))

    def _connect(self, targets: list[Value], sources: list[Value]) -> None:
        for target, source in zip(targets, sources, strict=False):
            self.sources.setdefault(target, []).append(source)
