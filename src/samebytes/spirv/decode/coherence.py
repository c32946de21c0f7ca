"""Finding the reads that another thread's write may change at any time.

Under the GLSL memory model a read does not say so itself. The variable or member that it reaches
is decorated Coherent or Volatile.
"""

from samebytes.hints import Final
from samebytes.spirv import opcodes
from samebytes.spirv.decode.annotations import Annotations
from samebytes.spirv.dialect import ACCESS_CHAINS

_VOLATILE: Final = 21
_COHERENT: Final = 23
_UNIFORM_CONSTANT: Final = 0
_AGGREGATES: Final = (opcodes.TYPE_STRUCT, opcodes.TYPE_ARRAY, opcodes.TYPE_RUNTIME_ARRAY)
_DERIVING: Final = (*ACCESS_CHAINS, "spv.Load", "spv.Image", "spv.SampledImage")


def coherent_addresses(annotations: Annotations) -> set[int]:
    """The pointers and images that cannot be traced to an ordinary variable, in those storage
    classes that have such a decoration."""
    stream, words = annotations.stream, annotations.stream.words
    marked = {
        id
        for id, members in annotations.decorations.items()
        for decorations in members.values()
        for at in decorations
        if words[annotations.first_word(at)] in (_VOLATILE, _COHERENT)
    }
    storage: dict[int, int] = {}  # Of types and of values.
    marked_pointers: set[int] = set()
    marked_storage: set[int] = set()
    doubtful: dict[int, None] = {}
    for at in annotations.code if marked else []:
        opcode, form = stream.opcode(at), stream.form(at)
        if opcode in _AGGREGATES and not marked.isdisjoint(words[at + 2 : stream.end(at)]):
            marked.add(words[at + 1])
        elif opcode == opcodes.TYPE_IMAGE or opcode == opcodes.TYPE_SAMPLED_IMAGE:
            storage[words[at + 1]] = _UNIFORM_CONSTANT
        elif opcode == opcodes.TYPE_POINTER or opcode == opcodes.TYPE_UNTYPED_POINTER:
            storage[words[at + 1]] = words[at + 2]
            if not marked.isdisjoint(words[at + 3 : stream.end(at)]):
                marked_pointers.add(words[at + 1])
        elif form.has_type and words[at + 1] in storage:
            id = words[at + 2]
            storage[id] = storage[words[at + 1]]
            named_types = words[at + 3 : stream.end(at)] if "Untyped" in form.name else []
            if words[at + 1] in marked_pointers or not marked.isdisjoint([id, *named_types]):
                marked_storage.add(storage[id])
                doubtful[id] = None
            elif opcode != opcodes.VARIABLE and (
                form.name not in _DERIVING
                or words[at + 3] in doubtful
                or storage.get(words[at + 3]) != storage[id]
            ):
                doubtful[id] = None
    return {id for id in doubtful if storage[id] in marked_storage}
