"""Which globals may change."""

from typing import Final

from samebytes.ir import walk
from samebytes.ir.core import Operation, Value
from samebytes.ir.symbols import SymbolTable

_READERS: Final = """memref.load memref.dim affine.load vector.load vector.maskedload vector.gather
    vector.expandload vector.transfer_read""".split()
_RESHAPERS: Final = """memref.cast memref.subview memref.reinterpret_cast memref.collapse_shape
    memref.expand_shape memref.transpose vector.type_cast""".split()


def lent_globals(root: Operation) -> set[Operation]:
    """Those that something does more with than to read them, on the host too."""
    table, origins, lent = SymbolTable(root), dict[Value, Operation](), set[Operation]()
    ops = walk.all_ops(root)
    for op in ops:
        named, name = table.used_by(op), op.signature.name
        if name == "memref.get_global" and named and op.results:
            origins[op.results[0]] = named[0]
        else:
            lent.update(named)
        if name in _RESHAPERS and op.operands and op.results and op.operands[0] in origins:
            origins[op.results[0]] = origins[op.operands[0]]
    for op in ops:
        is_followed = op.signature.name in _RESHAPERS and all(v in origins for v in op.results)
        if op.signature.name not in _READERS and not is_followed:
            lent.update([origins[each] for each in op.operands if each in origins])
    return lent
