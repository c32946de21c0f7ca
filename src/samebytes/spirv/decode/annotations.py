"""What a module says about its ids from afar: decorations, names, lines and imported sets."""

from collections.abc import Callable

from samebytes.hints import Final, final
from samebytes.ir import syntax
from samebytes.spirv import opcodes
from samebytes.spirv.decode.stream import Stream
from samebytes.spirv.dialect import WHOLE, listed
from samebytes.spirv.grammar import NON_SEMANTIC

_DECORATIONS: Final = (opcodes.DECORATE, opcodes.DECORATE_ID, opcodes.DECORATE_STRING)
_MEMBER_DECORATIONS: Final = (
    opcodes.MEMBER_DECORATE,
    opcodes.MEMBER_DECORATE_ID,
    opcodes.MEMBER_DECORATE_STRING,
)
_ABOUT_THE_SOURCE: Final = (
    opcodes.SOURCE,
    opcodes.SOURCE_CONTINUED,
    opcodes.SOURCE_EXTENSION,
    opcodes.MODULE_PROCESSED,
)
_DEBUG_SETS: Final = ("DebugInfo", "OpenCL.DebugInfo.", "NonSemantic.Shader.DebugInfo.")
_NON_SEMANTIC_EXTENSION: Final = b"SPV_KHR_non_semantic_info"
_MOST_GROUPED: Final = 1 << 22


@final
class Annotations:
    """`code` has the instructions that are left. `decorations[id][member]` has instructions too."""

    def __init__(self, stream: Stream, keeps_debug: bool) -> None:
        self.stream = stream
        self.keeps_debug = keeps_debug
        self.code: list[int] = []
        self.decorations: dict[int, dict[int, list[int]]] = {}
        self.names: dict[int, str] = {}
        self.member_names: dict[int, dict[int, str]] = {}
        self.sets: dict[int, str] = {}
        self._lines: dict[int, str] = {}  # For each instruction, the line that is in force.
        self._line = ""
        self.files: dict[int, str] = {}  # The strings that lines name.
        self._grouped = 0
        for at in stream.starts:
            if not self._takes(at):
                self.code.append(at)
                if self._line:
                    self._lines[at] = self._line
                    if stream.opcode(at) == opcodes.FUNCTION_END:
                        self._line = ""
        if not keeps_debug:
            self._drop_unused_extension()

    def location(self, at: int, id: int = 0) -> str:
        """The name of `id`, and the line of the instruction at `at`."""
        if not self.keeps_debug:
            return ""
        name, line = self.names.get(id, ""), self._lines.get(at, "")
        if name and line:
            return f"loc({name}({line}))"
        return f"loc({name}{line})" if name or line else ""

    def dictionary(self, id: int, member: int, mention: Callable[[int], str]) -> str:
        """The decorations, as attributes. A key notes OpDecorateString, and counts repeats."""
        stream, found = self.stream, []
        for at in self.decorations[id].get(member, []):
            items = stream.operands(["Decoration"], self.first_word(at), stream.end(at))
            texts = [each if isinstance(each, str) else mention(each) for each in items]
            key = texts.pop(0).strip('"')
            if stream.opcode(at) in (opcodes.DECORATE_STRING, opcodes.MEMBER_DECORATE_STRING):
                key += ".string"
            found.append((key, listed(texts) if len(texts) > 1 else "".join(texts)))
        entries: dict[str, str] = {}
        for key, value in sorted(dict.fromkeys(found)):
            entries[f"{key}.{len(entries)}" if key in entries else key] = value
        return syntax.dictionary(entries) if entries else ""

    def first_word(self, decoration: int) -> int:
        return decoration + (3 if self.stream.opcode(decoration) in _MEMBER_DECORATIONS else 2)

    def _takes(self, at: int) -> bool:
        stream, words = self.stream, self.stream.words
        opcode = stream.opcode(at)
        if opcode in _DECORATIONS:
            self._decorate(words[at + 1], WHOLE, [at])
        elif opcode in _MEMBER_DECORATIONS:
            self._decorate(words[at + 1], words[at + 2], [at])
        elif opcode == opcodes.GROUP_DECORATE or opcode == opcodes.GROUP_MEMBER_DECORATE:
            self._apply_group(at)
        elif opcode == opcodes.NAME:
            if self.keeps_debug:
                self.names[words[at + 1]] = self._string(at, 2)
        elif opcode == opcodes.MEMBER_NAME:
            if self.keeps_debug:
                self.member_names.setdefault(words[at + 1], {})[words[at + 2]] = self._string(at, 3)
        elif opcode == opcodes.LINE or opcode == opcodes.NO_LINE:
            self._line = self._line_of(at) if opcode == opcodes.LINE and self.keeps_debug else ""
        elif opcode == opcodes.EXT_INST_IMPORT:
            self.sets[words[at + 1]] = name = self._string(at, 2)[1:-1]
            if not stream.grammar.knows_set(name):
                raise stream.unknown(at, f"the instruction set '{name}'")
        elif opcode == opcodes.LABEL:
            self._line = ""  # It ended with the last block.
            return False
        else:
            is_empty = opcode == opcodes.NOP or opcode == opcodes.DECORATION_GROUP
            return is_empty or (not self.keeps_debug and self._is_debug(at))
        return True

    def _decorate(self, id: int, member: int, decorations: list[int]) -> None:
        self.decorations.setdefault(id, {}).setdefault(member, []).extend(decorations)

    def _apply_group(self, at: int) -> None:
        stream = self.stream
        group = list(self.decorations.get(stream.words[at + 1], {}).get(WHOLE, []))
        targets = stream.words[at + 2 : stream.end(at)]
        self._grouped += len(group) * len(targets)
        if self._grouped > _MOST_GROUPED:
            raise stream.error(at, f"groups apply over {_MOST_GROUPED:,} decorations, the limit")
        if stream.opcode(at) == opcodes.GROUP_DECORATE:
            for target in targets:
                self._decorate(target, WHOLE, group)
        else:
            for target, member in zip(targets[::2], targets[1::2], strict=False):
                self._decorate(target, member, group)

    def _string(self, at: int, first: int) -> str:
        return syntax.quoted_bytes(self.stream.string(at + first, self.stream.end(at)))

    def _line_of(self, at: int) -> str:
        stream, words = self.stream, self.stream.words
        file = words[at + 1]
        if file not in self.files:
            definition = stream.definitions.get(file)
            if definition is None or stream.opcode(definition) != opcodes.STRING:
                raise stream.error(at, f"id {file} is not a string")
            self.files[file] = self._string(definition, 2)
        return f"{self.files[file]}:{words[at + 2]}:{words[at + 3]}"

    def _is_debug(self, at: int) -> bool:
        opcode = self.stream.opcode(at)
        if opcode == opcodes.EXT_INST or opcode == opcodes.EXT_INST_WITH_FORWARD_REFS:
            return self.sets.get(self.stream.words[at + 3], "").startswith(_DEBUG_SETS)
        return opcode in _ABOUT_THE_SOURCE

    def _drop_unused_extension(self) -> None:
        stream = self.stream
        kept = [name for name in self.sets.values() if not name.startswith(_DEBUG_SETS)]
        if not any(name.startswith(NON_SEMANTIC) for name in kept):
            self.code = [
                at
                for at in self.code
                if stream.opcode(at) != opcodes.EXTENSION
                or stream.string(at + 1, stream.end(at)) != _NON_SEMANTIC_EXTENSION
            ]
