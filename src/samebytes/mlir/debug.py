"""Removing the debug information that is not in locations, so that it counts in no hash.

Only what is known to describe the source goes. A location in any other attribute may be used at
run time, as for the message of an assertion.
"""

from samebytes.hints import Final
from samebytes.ir import syntax, walk
from samebytes.ir.core import Module
from samebytes.ir.signature import Signature, Signatures

_UNKNOWN: Final = "loc(unknown)"
_SOMEWHERE: Final = 'loc("<unknown>":1:1)'
_LOOP_ANNOTATION: Final = "#llvm.loop_annotation"
_LOOP_LOCATIONS: Final = ("startLoc", "endLoc")


def strip_debug_information(module: Module) -> None:
    """Delete ops like `llvm.intr.dbg.value`, and the attributes that describe globals and loops."""
    signatures, module.is_stripped = module.signatures, True
    stripped = {
        old: _stripped(old, signatures) for old in list(signatures.all) if may_describe_source(old)
    }
    for block in walk.all_blocks(module.root) if stripped else []:
        block.operations = [op for op in block.operations if not op.signature.facts.debug]
        for op in block.operations:
            op.signature = stripped.get(op.signature, op.signature)


def forget_locations(module: Module) -> None:
    """MLIR gives what has no location its place in the text that it reads, but keeps these. LLVM
    refuses a call with no line in a function that has debug information."""
    module.root.location = _UNKNOWN
    for block in walk.all_blocks(module.root):
        for op in block.operations:
            op.location = _SOMEWHERE if op.signature.facts.symbols.calls else _UNKNOWN
        for argument in block.arguments:
            argument.location = _UNKNOWN


def may_describe_source(signature: Signature) -> bool:
    if signature.facts.debug or signature.facts.debug_attributes:
        return True
    return _LOOP_ANNOTATION in signature.properties or _LOOP_ANNOTATION in signature.attributes


def _stripped(old: Signature, signatures: Signatures) -> Signature:
    properties, others = [
        _stripped_dictionary(each, old.facts.debug_attributes)
        for each in (old.properties, old.attributes)
    ]
    return signatures.with_dictionaries(old, properties, others)


def _stripped_dictionary(dictionary: str, debug_keys: list[str]) -> str:
    entries: dict[str, str] = {}
    for key, value in syntax.entries(dictionary).items():
        if value.startswith(_LOOP_ANNOTATION + "<"):
            if hints := _loop_hints(value):
                entries[key] = f"{_LOOP_ANNOTATION}<{', '.join(hints)}>"
        elif key not in debug_keys:
            entries[key] = value
    return syntax.dictionary(entries) if entries else ""


def _loop_hints(annotation: str) -> list[str]:
    parameters = syntax.split_list(annotation.removeprefix(_LOOP_ANNOTATION))
    return [each for each in parameters if not each.startswith(_LOOP_LOCATIONS)]
