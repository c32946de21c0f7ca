"""Finishing each function before the next is read, where none depends on another.

It is then still in the processor's cache, and the next one reuses its memory. This changes no byte:
if the rest of the file turns out to bear on a finished function, the file is read again, whole.
"""

from samebytes.analysis.distinctions import may_distinguish
from samebytes.analysis.symbol_uses import ties_symbols
from samebytes.errors import InputError
from samebytes.ir import walk
from samebytes.ir.core import Module, Operation
from samebytes.ir.facts import FactBook
from samebytes.ir.signature import Signature
from samebytes.ir.source import Source
from samebytes.ir.verify import Verifier
from samebytes.mlir.debug import may_describe_source
from samebytes.mlir.text import read_with
from samebytes.mlir.writer import Names, Writer
from samebytes.passes.normal_form import Arrangement, UnitNormalizer
from samebytes.spirv.dialect import is_spirv

# A file with one of these is nearly sure to need a second reading, so it gets only that.
_PRIVATE, _END_OF_RESOURCES = b'"private"', b"#-}"


class _DependentError(Exception):
    """A function has been finished too early."""


def read_finishing(
    facts: FactBook, arrangement: Arrangement, strips: bool, source: Source
) -> Module:
    """A module that can only be normalised, with that `arrangement`, and then written without
    locations. If that `strips` debug information, so must the caller."""
    if _END_OF_RESOURCES not in source.data[-100:] and _PRIVATE not in source.data:
        finisher = _Finisher(arrangement, strips)
        try:
            module = read_with(facts, source, finisher.on_function)
            finisher.confirm(module)
            return module
        except _DependentError:
            pass
    return read_with(facts, source)


class _Finisher:
    def __init__(self, arrangement: Arrangement, strips: bool) -> None:
        self._arrangement = arrangement
        self._strips = strips
        self._is_independent = True
        self._signatures_seen = 0
        self._last_position = 0
        self._depths: dict[Operation, int] = {}
        self._names: Names | None = None
        self._stages: tuple[Verifier, UnitNormalizer, Writer] | None = None

    def on_function(self, module: Module, function: Operation, depth: int) -> None:
        if not self._holds(module):
            return
        if self._stages is None:
            module.is_stripped = self._strips
            normalizer = UnitNormalizer(module, self._arrangement)
            self._stages = Verifier(module), normalizer, Writer(module, locations=False)
        verifier, normalizer, writer = self._stages
        try:
            if module.source.is_own_text:
                verifier.check_inside(function)
        except InputError:  # The whole file says which fault comes first.
            self._give_up(module)
            return
        if self._last_position > function.position:  # It holds a finished one.
            raise _DependentError
        ops, self._last_position = walk.all_ops(function), function.position
        normalizer.run(function)
        self._names = Names(function, self._names)
        module.written[function] = writer.pieces(function, self._names, depth)
        self._depths[function] = depth
        walk.release([function, *ops])

    def confirm(self, module: Module) -> None:
        """Values around a function would change its names, and ops around it its indentation."""
        if not module.written or not self._holds(module):
            return
        pending = [(module.root, 0)]
        for op, depth in pending:  # Grows as it is read.
            blocks = walk.blocks_of(op)
            has_values = op.results or any(block.arguments for block in blocks)
            if has_values or self._depths.get(op, depth) != depth:
                raise _DependentError
            pending += [(each, depth + 1) for block in blocks for each in block.operations]

    def _holds(self, module: Module) -> bool:
        """Whether functions are independent, by all the signatures that have been read."""
        new = module.signatures.all[self._signatures_seen :] if self._is_independent else []
        self._signatures_seen += len(new)
        if module.resources or any(self._needs_whole_module(each) for each in new):
            self._give_up(module)
        return self._is_independent

    def _needs_whole_module(self, signature: Signature) -> bool:
        if self._strips and may_describe_source(signature):
            return True
        return ties_symbols(signature) or may_distinguish(signature) or is_spirv(signature)

    def _give_up(self, module: Module) -> None:
        if module.written:
            raise _DependentError
        self._is_independent = False
