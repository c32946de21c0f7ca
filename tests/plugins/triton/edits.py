"""Edits to the source of a Triton kernel, by its syntax alone."""

import ast
import copy
import random
from itertools import pairwise

_COMMUTATIVE = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr)
_MIRRORS = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE, ast.Eq: ast.Eq}
_PURE_CALLS = {"arange", "cdiv", "exp", "full", "load", "program_id", "sum", "to", "where", "zeros"}

COSMETIC = ("comment", "move", "rename")  # The others may change the order of ops.


def harmless(source, name, seed):
    """Endless pairs of a kind and a new source, each kind as often as the kernel allows."""
    generator = random.Random(seed)
    while True:
        blank = "\n" * generator.randrange(1, 500)
        yield "move", blank + source
        text = ast.unparse(ast.parse(source)).splitlines(keepends=True)
        start = next(n for n, line in enumerate(text) if line.startswith(f"def {name}("))
        text.insert(start + 1, f"    # {generator.random()}\n")
        yield "comment", "".join(text)
        for edit in (rename, swap_operands, mirror, swap_statements):
            if edited := _edited(source, name, edit, generator):
                yield edit.__name__, edited


def harmful(source, name, seed):
    """The operands of a subtraction or division change places, or an addition subtracts."""
    return _edited(source, name, _change_meaning, random.Random(seed))


def _edited(source, name, edit, generator):
    tree = ast.parse(source)
    kernel = next(each for each in tree.body if getattr(each, "name", "") == name)
    original = copy.deepcopy(kernel)
    edit(kernel, generator)
    return ast.unparse(tree) + "\n" if ast.dump(kernel) != ast.dump(original) else None


def _one_of(kernel, generator, fits):
    found = [node for node in ast.walk(kernel) if fits(node)]
    return generator.sample(found, min(1, len(found)))


def _names(node, context):
    return {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def rename(kernel, generator):
    local = sorted(_names(kernel, ast.Store) - {each.arg for each in kernel.args.args})
    old, new = generator.choice(local or [""]), f"v{generator.randrange(10**6)}"
    for node in ast.walk(kernel):
        if isinstance(node, ast.Name) and node.id == old:
            node.id = new


def swap_operands(kernel, generator):
    for node in _one_of(
        kernel, generator, lambda n: isinstance(n, ast.BinOp) and isinstance(n.op, _COMMUTATIVE)
    ):
        node.left, node.right = node.right, node.left


def mirror(kernel, generator):
    def fits(node):
        return (
            isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in _MIRRORS
        )

    for node in _one_of(kernel, generator, fits):
        node.left, node.comparators = node.comparators[0], [node.left]
        node.ops = [_MIRRORS[type(node.ops[0])]()]


def swap_statements(kernel, generator):
    bodies = [node.body for node in ast.walk(kernel) if isinstance(getattr(node, "body", 0), list)]
    places = [
        (body, index)
        for body in bodies
        for index, pair in enumerate(pairwise(body))
        if _are_independent(*pair)
    ]
    for body, index in generator.sample(places, min(1, len(places))):
        body[index : index + 2] = body[index + 1], body[index]


def _are_independent(first, second):
    for one, other in ((first, second), (second, first)):
        calls = [node.func for node in ast.walk(one) if isinstance(node, ast.Call)]
        if not isinstance(one, ast.Assign | ast.AugAssign):
            return False
        if any(getattr(each, "attr", "") not in _PURE_CALLS for each in calls):
            return False
        if _names(one, ast.Store) & _names(other, ast.expr_context):
            return False
    return True


def _change_meaning(kernel, generator):
    def fits(node):
        return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub | ast.Div)

    for node in _one_of(kernel, generator, fits):
        if isinstance(node.op, ast.Add):
            node.op = ast.Sub()
        else:
            node.left, node.right = node.right, node.left
