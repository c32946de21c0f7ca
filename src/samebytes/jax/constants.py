"""Large constants, which stay in MLIR's memory while the rest of a module goes through text."""

from hashlib import sha256
from typing import Any

from jaxlib.mlir import ir

_LARGEST_PRINTED = 256  # In elements.
_ELIDED = "dense_resource<__elided__>"
_DIGEST = "samebytes.digest"
_CONSTANTS = ("stablehlo.constant", "chlo.constant", "sdy.constant")


class LargeConstants:
    """`text` is the module in generic form, where each has a digest in place of its data.

    Whole ops are set aside, since the bindings cannot hand out a complex constant's value.
    """

    def __init__(self, module: Any) -> None:
        self._originals: dict[str, Any] = {}
        self.text = _printed(module.operation, large_elements_limit=_LARGEST_PRINTED)
        if _ELIDED in self.text:
            with module.context, ir.Location.unknown():
                copy = module.operation.clone().operation
                for op in _constants_in(copy):
                    self._set_aside(op)
                self.text = _printed(copy)

    def put_back(self, module: Any) -> None:
        for op in _constants_in(module.operation) if self._originals else []:
            if _DIGEST in op.attributes:
                original = self._originals[op.attributes[_DIGEST].value]
                restored = original.clone(ir.InsertionPoint(op)).operation
                restored.location = op.location
                op.result.replace_all_uses_with(restored.result)
                op.erase()

    def _set_aside(self, op: Any) -> None:
        original = op.clone(False).operation
        original.location = ir.Location.unknown()
        if _ELIDED in _printed(original, large_elements_limit=_LARGEST_PRINTED):
            original.write_bytecode(written := _Digest())
            digest = written.state.hexdigest()
            self._originals[digest] = original
            op.attributes["value"] = ir.Attribute.parse(f"{_ELIDED} : {op.result.type}")
            op.attributes[_DIGEST] = ir.StringAttr.get(digest)


def _constants_in(root: Any) -> list[Any]:
    def note(op: Any) -> Any:
        if op.name in _CONSTANTS:
            found.append(op)
        return ir.WalkResult.ADVANCE

    found: list[Any] = []
    root.walk(note)
    return found


def _printed(op: Any, **options: Any) -> str:
    return str(op.get_asm(print_generic_op_form=True, enable_debug_info=True, **options))


class _Digest:
    """A file that only hashes what is written to it."""

    def __init__(self) -> None:
        self.state = sha256()

    def write(self, data: bytes) -> None:
        self.state.update(data)
