"""Inlining."""

from dataclasses import dataclass
from typing import ClassVar

from samebytes.ir.core import Module, Operation
from samebytes.passes.base import Pass, option
from samebytes.passes.transforms.inlining import SMALL, Splice, inline_calls, is_helper, splices_for
from samebytes.passes.transforms.private_symbols import live_symbols
from samebytes.spirv.functions import functions_as_symbols


@dataclass(frozen=True)
class Inline(Pass):
    """Replace the calls of private functions by their bodies, and drop the symbols left unused.

    Callees go first, so `size` counts what was inlined into them, and bounds the growth of each
    call. A call stays if it or its callee has an attribute that may mean something, or if the
    callee recurses, ends anywhere but at its last op, or holds an unknown op. Linear in the output.
    """

    name: ClassVar[str] = "inline"
    summary: ClassVar[str] = "replace calls by the private functions that they call"

    size: int = option(SMALL, "the most ops that a callee may have")

    def run(self, module: Module) -> dict[str, int]:
        splices: dict[Operation, Splice] = {}
        with functions_as_symbols(module):
            uses = live_symbols(module)
            for component in uses.bottom_up():
                for symbol in component:
                    inline_calls(symbol.op, splices)
                if is_helper(component):
                    splices |= splices_for(component[0], uses, self.size)
            live_symbols(module)
        return {"inlined calls": len(splices)}
