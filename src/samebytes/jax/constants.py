"""Large constants, which stay in MLIR's memory while the rest of a module goes through text."""

from hashlib import sha256
from typing import Any

from jaxlib.mlir import ir

_LARGEST_PRINTED = 256  # In elements.
_ELIDED = "dense_resource<__elided__>"
_DIGEST = "samebytes.digest"
_CONSTANTS = ("stablehlo.constant", "chlo.constant", "sdy.constant")


class LargeConstants:
    """`text` is the module in generic form, where each has a digest in place of its data."""

    def __init__(self, module: Any) -> None:
        self._values: dict[str, Any] = {}
        self._digests: dict[Any, str] = {}
        self.text = _printed(module.operation, large_elements_limit=_LARGEST_PRINTED)
        if _ELIDED in self.text:
            with module.context, ir.Location.unknown():
                copy = module.operation.clone()
                copy.walk(self._set_aside)
                self.text = _printed(copy)

    def put_back(self, module: Any) -> None:
        if self._values:
            module.operation.walk(self._put_back)

    def _set_aside(self, op: Any) -> Any:
        value = op.attributes["value"] if op.name in _CONSTANTS else None
        if isinstance(value, ir.DenseElementsAttr) and _is_large(value):
            if value not in self._digests:
                self._digests[value] = _digest_of(value)
            self._values[self._digests[value]] = value
            op.attributes["value"] = ir.Attribute.parse(f"{_ELIDED} : {value.type}")
            op.attributes[_DIGEST] = ir.StringAttr.get(self._digests[value])
        return ir.WalkResult.ADVANCE

    def _put_back(self, op: Any) -> Any:
        if op.name in _CONSTANTS and _DIGEST in op.attributes:
            op.attributes["value"] = self._values[op.attributes[_DIGEST].value]
            del op.attributes[_DIGEST]
        return ir.WalkResult.ADVANCE


def _printed(op: Any, **options: Any) -> str:
    return str(op.get_asm(print_generic_op_form=True, enable_debug_info=True, **options))


def _is_large(value: Any) -> bool:
    return not value.is_splat and len(value) > _LARGEST_PRINTED


def _digest_of(value: Any) -> str:
    """Through bytecode, since the bindings give no buffer for types such as `bf16` and `i1`."""
    holder, digest = ir.Module.create(), _Digest()
    holder.operation.attributes[_DIGEST] = value
    holder.operation.write_bytecode(digest)
    return digest.state.hexdigest()


class _Digest:
    def __init__(self) -> None:
        self.state = sha256()

    def write(self, data: bytes) -> None:
        self.state.update(data)
