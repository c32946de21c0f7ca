"""The blocks of one function, as the binary has them."""

from samebytes.hints import Final, final
from samebytes.ir.core import Value
from samebytes.spirv import opcodes
from samebytes.spirv.decode.instructions import Translator
from samebytes.spirv.numbers import word_count

_MERGES: Final = (opcodes.SELECTION_MERGE, opcodes.LOOP_MERGE)


@final
class RawBlock:
    """Every field but `label` holds the offsets of instructions. `merge` is 0 if there is none."""

    def __init__(self, label: int, start: int) -> None:
        self.label = label
        self.start = start
        self.phis: list[int] = []
        self.body: list[int] = []
        self.merge = 0
        self.terminator = 0
        self.incoming: dict[int, list[int]] = {}  # For each predecessor, the id for each phi.


@final
class RawFunction:
    """`prologue` is what comes before the first block: the parameters."""

    def __init__(self, translator: Translator, code: list[int]) -> None:
        self._translator = translator
        self._stream = stream = translator.stream
        self.prologue: list[int] = []
        self.blocks: dict[int, RawBlock] = {}
        block = RawBlock(0, 0)
        block.body = self.prologue
        for at in code:
            opcode = stream.opcode(at)
            if opcode == opcodes.LABEL or opcode == opcodes.FUNCTION_END:
                self._close(block, at)
                if opcode == opcodes.LABEL:
                    block = self.blocks[stream.words[at + 1]] = RawBlock(stream.words[at + 1], at)
            elif opcode == opcodes.PHI and block.label:
                self._add_phi(block, at)
            elif opcode == opcodes.FUNCTION:
                raise stream.error(at, "the function before this does not end")
            elif block.label or opcode in (opcodes.FUNCTION_PARAMETER, opcodes.EXT_INST):
                block.body.append(at)
            else:
                raise stream.error(at, f"{stream.form(at).name} is in no block")

    def _add_phi(self, block: RawBlock, at: int) -> None:
        words = self._stream.words
        for pair in range(at + 3, self._stream.end(at) - 1, 2):
            ids = block.incoming.setdefault(words[pair + 1], [])
            if len(ids) == len(block.phis):
                ids.append(words[pair])
        block.phis.append(at)

    def _close(self, block: RawBlock, at: int) -> None:
        stream, facts = self._stream, self._translator.signatures.facts
        if not block.label:
            return
        while block.body and stream.opcode(block.body[-1]) == opcodes.EXT_INST:
            block.body.pop()  # spirv-opt ends a debug scope after the terminator that ended it.
        if not block.body or not facts.about(stream.form(block.body[-1]).name).control.terminator:
            raise stream.error(at, "the block before this has no terminator")
        block.terminator = block.body.pop()
        if block.body and stream.opcode(block.body[-1]) in _MERGES:
            block.merge = block.body.pop()

    def block(self, label: int, at: int) -> RawBlock:
        block = self.blocks.get(label)
        if block is None:
            raise self._stream.error(at, f"id {label} is not a block of this function")
        return block

    def phi_types(self, block: RawBlock) -> list[str]:
        words, declarations = self._stream.words, self._translator.declarations
        return [declarations.type_of(words[at + 1], at) for at in block.phis]

    def carried(self, source: RawBlock, target: RawBlock) -> list[Value]:
        """What the phis of `target` take when control comes from `source`."""
        if not target.phis:
            return []
        ids = target.incoming.get(source.label, [])
        if len(ids) != len(target.phis):
            raise self._stream.error(target.phis[len(ids)], f"the phi omits block {source.label}")
        values = [self._translator.use(ids[index], at) for index, at in enumerate(target.phis)]
        for index, type in enumerate(self.phi_types(target)):
            if (taken := values[index].type) != type:
                message = f"the phi is {type}, but takes {taken}"
                raise self._stream.error(target.phis[index], message)
        return values

    def cases(self, at: int, selector: Value) -> tuple[list[str], list[RawBlock]]:
        """The literals of a switch, and their targets followed by the default."""
        stream = self._stream
        try:
            width = word_count(selector.type)
        except ValueError as error:
            raise stream.error(at, str(error)) from None
        if (stream.end(at) - at - 3) % (width + 1):
            raise stream.error(at, "the last case has no label")
        starts = range(at + 3, stream.end(at), width + 1)
        literals = [self._translator.number(each, each + width, selector.type) for each in starts]
        labels = [*[stream.words[each + width] for each in starts], stream.words[at + 2]]
        return literals, [self.block(label, at) for label in labels]
