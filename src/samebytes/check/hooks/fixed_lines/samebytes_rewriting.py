"""Putting a call of `samebytes_fixing` wherever the order of a set, or an id, may come to show."""

import ast

# Functions and methods whose results show the order of their arguments' elements.
_OF_FIRST = frozenset(
    """accumulate array combinations Counter cycle deque dict enumerate extend fromkeys groupby
    islice iter join list max min OrderedDict permutations sorted sum tuple writelines""".split()
)
_OF_SECOND = frozenset(["filter", "reduce"])  # Another argument may be a set that must stay one.
_OF_ALL = frozenset(["chain", "map", "product", "zip", "zip_longest"])
_FORMATTERS = frozenset(["ascii", "format", "print", "repr", "str"])
_OF_DIGITS = frozenset(["abs", "bin", "hex", "oct"])


def _wrapped(helper: str, node: ast.expr) -> ast.expr:
    if isinstance(node, (ast.Constant, ast.Starred)):
        return node
    call = ast.Call(
        ast.Attribute(ast.Name("__samebytes__", ast.Load()), helper, ast.Load()), [], []
    )
    for part in ast.walk(call):
        ast.copy_location(part, node)
    call.args.append(node)
    return call


def _name_of(call: ast.Call) -> str:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", "")


class Rewriter(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """A table needs the true hashes."""
        return node if node.name == "__hash__" else self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        """An annotation may be kept as text."""
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        is_read = node.id in ("id", "hash") and isinstance(node.ctx, ast.Load)
        return _wrapped("numbering", node) if is_read else node

    def visit_pattern(self, node: ast.AST) -> ast.AST:
        """It may hold no call."""
        return node

    visit_MatchClass = visit_MatchValue = visit_MatchMapping = visit_pattern  # noqa: N815

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        if isinstance(node, (ast.For, ast.comprehension)):
            node.iter = _wrapped("ordered", node.iter)
        elif isinstance(node, (ast.Starred, ast.YieldFrom)):
            if not isinstance(getattr(node, "ctx", None), ast.Store):
                node.value = _wrapped("ordered", node.value)
        elif isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add):
            node.value = _wrapped("ordered", node.value)
        elif isinstance(node, ast.Assign):
            if all(isinstance(each, (ast.Tuple, ast.List)) for each in node.targets):
                node.value = _wrapped("ordered", node.value)
        elif isinstance(node, ast.FormattedValue):
            node.value = _wrapped("shown", node.value)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
            if isinstance(node.left, (ast.Constant, ast.JoinedStr)):
                node.right = _wrapped("shown", node.right)
        elif isinstance(node, ast.Call):
            self.wrap_call(node)
        return node

    def wrap_call(self, call: ast.Call) -> None:
        name, count = _name_of(call), len(call.args)
        if name == "pop" and isinstance(call.func, ast.Attribute) and not count:
            call.func.value = _wrapped("popped", call.func.value)
        elif name in _FORMATTERS or name in _OF_DIGITS:
            call.args = [_wrapped("shown", each) for each in call.args]
            for each in call.keywords if name == "format" else ():
                each.value = _wrapped("shown", each.value)
        elif name in _OF_ALL:
            call.args = [_wrapped("ordered", each) for each in call.args]
        elif name in _OF_SECOND and count > 1:
            call.args[1] = _wrapped("ordered", call.args[1])
        elif name in _OF_FIRST and count and not (name in ("max", "min") and count > 1):
            call.args[0] = _wrapped("ordered", call.args[0])
