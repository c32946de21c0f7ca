"""Looking into TileLang's nodes, and rebuilding them."""

from typing import Any

from tilelang import tvm

from samebytes.tir.tilelang.read.versions import SCOPES, tir, transformed, with_body

_LONGEST_TEXT = 160
_OPERANDS = ("a", "b", "value", "base", "stride", "condition", "true_value", "false_value")
_WITH_A_BODY: Any = (tir.For, tir.While, tir.AttrStmt, *SCOPES)


def name_of(expression: Any) -> str:
    """That of a call, without its namespace, or ""."""
    if not isinstance(expression, tir.Call):
        return ""
    name: str = getattr(expression.op, "name", "").rpartition(".")[2]
    return expression.args[0].value if name.endswith("_extern") else name


def key_of(variable: Any) -> int:
    """For lookups only: comparing two variables builds an expression."""
    key: int = variable.__chandle__()
    return key


def scope_of(variable: Any) -> str:
    return getattr(variable.type_annotation, "storage_scope", "")


def constant_of(expression: Any) -> int | None:
    return int(expression) if isinstance(expression, (int, tir.IntImm)) else None


def bounds_of(expression: Any) -> tuple[int, int]:
    if (number := constant_of(expression)) is not None:
        return number, number
    bounds = tvm.arith.Analyzer().const_int_bound(expression)
    return bounds.min_value, bounds.max_value


def mbarrier_of(argument: Any) -> tuple[int, Any] | None:
    """The key of the array of mbarriers that it names, and its index there."""
    name = name_of(argument)
    if name == "get_mbarrier":
        return 0, argument.args[0]
    if name == "address_of":
        return mbarrier_of(argument.args[0])
    if name == "tvm_access_ptr":
        variable, index = argument.args[1], argument.args[2]
    elif isinstance(argument, tir.BufferLoad):
        variable, index = argument.buffer.data, argument.indices[0]
    else:
        return None
    return (key_of(variable), index) if "barrier" in scope_of(variable) else None


def parts_of(node: Any) -> list[Any]:
    """The statements right inside `node`. A path is a sequence of indices into these."""
    if isinstance(node, tir.SeqStmt):
        return list(node.seq)
    if isinstance(node, tir.IfThenElse):
        return [node.then_case] + ([] if node.else_case is None else [node.else_case])
    return [node.body] if isinstance(node, _WITH_A_BODY) else []


def operands_of(expression: Any) -> list[Any]:
    lists = [e for field in ("args", "indices", "vectors") for e in getattr(expression, field, ())]
    single = [getattr(expression, field) for field in _OPERANDS if hasattr(expression, field)]
    return [each for each in [*lists, *single] if isinstance(each, tir.PrimExpr)]


def with_parts(node: Any, parts: list[Any]) -> Any:
    if isinstance(node, tir.SeqStmt):
        return tir.stmt_seq(*parts)
    if isinstance(node, tir.IfThenElse):
        return tir.IfThenElse(node.condition, *[*parts, None][:2])
    if isinstance(node, tir.While):
        return tir.While(node.condition, parts[0])
    if isinstance(node, tir.For):
        header = node.loop_var, node.min, node.extent, node.kind
        return tir.For(*header, parts[0], node.thread_binding, node.annotations, node.step)
    return with_body(node, parts[0])


def header_of(node: Any) -> Any:
    """A statement that has the expressions of `node`, and none of the statements inside it."""
    if isinstance(node, tir.For):
        return tir.Evaluate(tir.Add(node.min, tir.Cast(node.min.dtype, node.extent)))
    if isinstance(node, (tir.IfThenElse, tir.While, tir.AssertStmt)):
        return tir.Evaluate(node.condition)
    return tir.Evaluate(node.value) if isinstance(node, SCOPES) else node


def nodes_in(statement: Any, *kinds: str) -> list[Any]:
    """Those of some `kinds`, each after those inside it."""
    found: list[Any] = []
    transformed(statement, found.append, *kinds)
    return found


def text_of(node: Any) -> str:
    """One line, without the declarations that a script of it begins with."""
    shown = header_of(node)
    text = str(shown.value if isinstance(shown, tir.Evaluate) else shown).splitlines()[-1].strip()
    return text[:_LONGEST_TEXT] + "..." if len(text) > _LONGEST_TEXT else text
