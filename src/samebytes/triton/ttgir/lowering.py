"""Where Triton's lowering makes threads wait for each other.

No rule of ours says so. Each op gets a number for its location, Triton lowers the kernel to LLVM's
dialect, and the barriers there tell which op they came from.
"""

import re
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from triton._C import libtriton
from triton.backends.compiler import GPUTarget
from triton.compiler import make_backend

from samebytes.ir import walk
from samebytes.ir.cloning import clone_module
from samebytes.ir.core import Operation
from samebytes.mlir import triton_modules
from samebytes.mlir.writer import generic_text
from samebytes.plugins.patches import Patches
from samebytes.races.tiles.description import Scope
from samebytes.triton.ttgir.function import Ttgir
from samebytes.triton.ttgir.locations import frames_of, numbered
from samebytes.triton.ttgir.ops import EXCHANGES, name_of

_BARRIER, _EXCHANGE, _ACCESS = "barrier", "exchange", "access"
_INSTRUCTION = re.compile(
    r"(?P<barrier>nvvm\.barrier|rocdl\.(?:s\.)?barrier\b|\b(?:bar|barrier)\.sync|s_barrier)"
    r"|(?P<exchange>shfl|redux|bar\.warp|wave\.barrier|\bw?g?mma\b|mfma|permute|permlane|swizzle"
    r"|dpp|readlane)"
    r"|(?P<access>llvm\.(?:load|store|atomicrmw|cmpxchg) .*ptr<1>|buffer\.(?:load|store|atomic)"
    r"|\b(?:ld|st|atom|red)\.\S*(?:global|gpu|sys|cta|relaxed|acq|rel)|cp\.(?:async|reduce))"
)
_ALIAS = re.compile(r"^(#loc\d*) = (.*)", re.MULTILINE)

Scopes = tuple[Scope, Scope]  # Of the threads that surely wait, and of those that perhaps do.

_NOBODY, _PERHAPS = (Scope.NOBODY, Scope.NOBODY), (Scope.NOBODY, Scope.BLOCK)


@dataclass(frozen=True)
class _Lowered:
    """The kinds of instruction that each op became, by its position. The ops of `inlined`
    functions may have become others at each call."""

    instructions: dict[int, list[str]]
    inlined: frozenset[int]


class AddedWaits:
    def __init__(self, kernel: Ttgir) -> None:
        self._kernel = kernel
        # A barrier for shared memory orders global memory too, where a block has one L1 cache.
        self._can_trust = kernel.blocks == 1 and kernel.target.startswith(("cuda", "hip:gfx9"))

    def within(self, op: Operation) -> Scopes:
        kinds = self._kinds(op)
        if kinds is None or _BARRIER in kinds:
            return self._barrier(op)
        return (Scope.WARP,) * 2 if _EXCHANGE in kinds and name_of(op) in EXCHANGES else _NOBODY

    def somewhere(self, op: Operation) -> Scopes:
        """For an op of control flow, which becomes instructions in several places."""
        return Scope.NOBODY, self.within(op)[1]

    def beside(self, op: Operation, is_after: bool) -> Scopes:
        """For an op that touches global memory, or waits for that."""
        kinds = [each for each in self._kinds(op) or [_BARRIER] if each != _EXCHANGE]
        if _ACCESS in kinds:
            if kinds[-1 if is_after else 0] == _BARRIER:
                return self._barrier(op)
            inner = kinds[kinds.index(_ACCESS) : len(kinds) - kinds[::-1].index(_ACCESS)]
            return _PERHAPS if _BARRIER in inner else _NOBODY
        return self.somewhere(op)

    def _barrier(self, op: Operation) -> Scopes:
        lowered = self._lowered
        if lowered is None or not self._can_trust:
            return _PERHAPS
        is_ambiguous = op.position in lowered.inlined and self._copies[op.position] > 1
        return _PERHAPS if is_ambiguous else (Scope.BLOCK, Scope.BLOCK)

    def _kinds(self, op: Operation) -> list[str] | None:
        return self._lowered.instructions.get(op.position, []) if self._lowered else None

    @cached_property
    def _copies(self) -> Counter[int]:
        return Counter(each.position for each in self._kernel.ops)

    @cached_property
    def _lowered(self) -> _Lowered | None:
        module = clone_module(self._kernel.module)
        for op in walk.all_ops(module.root):
            op.location = numbered(op.position)
        text = generic_text(module, locations=True).encode()
        try:
            lowered = triton_modules.parse(text, triton_modules.new_context(libtriton))
            _lower(lowered, self._kernel)
        except RuntimeError:
            return None
        return _instructions_in(lowered.str())


def _instructions_in(text: str) -> _Lowered:
    aliases = dict(_ALIAS.findall(text))
    instructions: dict[int, list[str]] = {}
    inlined = set()
    for match in _INSTRUCTION.finditer(text):
        line = text[match.start() : text.index("\n", match.start())]
        frames = frames_of(line[line.rfind(" loc(") :], aliases) if " loc(" in line else ()
        if frames and frames[0].file == "op":
            instructions.setdefault(frames[0].line, []).append(str(match.lastgroup))
            inlined |= {frames[0].line} if len(frames) > 1 else set()
    return _Lowered(instructions, frozenset(inlined))


class _LoweredError(Exception):
    """The rest is LLVM's work, which takes long and moves no barrier."""


_one_at_a_time = threading.Lock()


def _lower(module: Any, kernel: Ttgir) -> None:
    kind, _, architecture = kernel.target.partition(":")
    capability = [int(architecture)] if kind == "cuda" else []
    backend = make_backend(GPUTarget(kind, (*capability, architecture)[0], kernel.warp_size))
    sizes = {"num_warps": kernel.warps, "num_ctas": kernel.blocks}
    options = backend.parse_options(sizes | {"enable_fp_fusion": False})

    def to_module(*arguments: Any) -> Any:
        if threading.current_thread() is ours:
            raise _LoweredError
        return usual(*arguments)

    with _one_at_a_time, suppress(_LoweredError):
        ours, usual = threading.current_thread(), libtriton.llvm.to_module
        with Patches([(libtriton.llvm, "to_module", to_module)]):
            backend.make_llir(module, {}, options, *capability)
