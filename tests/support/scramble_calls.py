"""Respelling calls: outlining a few ops, writing a small helper out, and adding dead calls."""

from math import inf

from tests.support import editing, op_effects, symbols
from tests.support.editing import STABLEHLO_CONTROL, TRANSPARENT
from tests.support.generic_form import Value
from tests.support.symbols import Symbols

_MOST_OUTLINED = 12
_MOST_WRITTEN_OUT = 20
_LONGEST_CONSTANT = 500  # A helper with a far longer one is not inlined.

# Other dialects have ops that ask their context, or that want a certain op for an operand.
_PORTABLE_DIALECTS = "arith chlo index linalg math memref scf stablehlo tensor vector".split()
_TIED_TO_THEIR_PLACE = ("linalg.index", "memref.alloca", "scf.execute_region")


def write_out_calls(module, generator):
    table = Symbols(module)
    private = table.private()
    for function in table.functions():
        for block in list(editing.blocks_within(function, TRANSPARENT | STABLEHLO_CONTROL)):
            for call in list(block.ops):
                callee = table.callee(call)
                if callee not in private or symbols.extras(callee) or generator.random() < 0.5:
                    continue
                if _size([call], table) <= _MOST_WRITTEN_OUT:
                    _write_out(call, callee, block, function)


def _write_out(call, callee, block, function):
    body, position = editing.clone(callee, {}).blocks()[0], block.ops.index(call)
    editing.replace_uses(body.ops, dict(zip(body.arguments, call.operands, strict=True)))
    block.ops[position : position + 1] = body.ops[:-1]
    editing.replace_uses([function], dict(zip(call.results, body.ops[-1].operands, strict=True)))


def outline_runs(module, generator):
    table = Symbols(module)
    for function in [each for each in table.functions() if each.name == "func.func"]:
        affine_inputs = editing.affine_inputs(function)
        for _ in range(generator.randrange(4)):
            block = generator.choice(list(editing.blocks_within(function, TRANSPARENT)))
            start = generator.randrange(len(block.ops))
            run = block.ops[:-1][start : start + generator.randint(1, 6)]
            feeds_affine = any(value in affine_inputs for op in run for value in op.results)
            if run and not feeds_affine and _size(run, table) <= _MOST_OUTLINED:
                helper, call = _outlined(run, function, symbols.fresh_name(generator))
                block.ops[start : start + len(run)] = [call]
                table.homes[function].ops.append(helper)
                table.by_name[symbols.name_of(helper)] = helper


def _outlined(run, function, name):
    """A helper that holds copies of `run`, and a call that defines what `run` did."""
    inside = editing.walk(run)
    used_outside = {each for op in function.walk() if op not in inside for each in op.operands}
    results = [value for op in run for value in op.results if value in used_outside]
    defined = {value for op in inside for value in op.results}
    defined.update(value for op in inside for block in op.blocks() for value in block.arguments)
    operands = list({each: None for op in inside for each in op.operands if each not in defined})
    copies = {each: Value(each.type) for each in operands}
    arguments = list(copies.values())
    ops = [editing.clone(op, copies) for op in run]
    helper = symbols.new_function("func", name, arguments, ops, [copies[each] for each in results])
    return helper, symbols.new_call(helper, operands, results)


def _size(ops, table):
    """How many ops these are with their calls written out. Infinite if they must stay put."""
    return sum(_own_size(op, table) for op in editing.walk(ops))


def _own_size(op, table):
    if callee := table.callee(op):
        if symbols.extras(op) or _may_recurse(callee, table):
            return inf
        if not symbols.has_body(callee) or symbols.is_never_inlined(callee):
            return 1
        is_bare = all(map(symbols.has_bare_signature, (op, callee)))
        if not is_bare or len(callee.blocks()) > 1:
            return inf
        return 1 + _size(callee.blocks()[0].ops[:-1], table)
    value = op.properties.get("value", "")
    if len(value) > _LONGEST_CONSTANT or "dense_resource" in value:
        return inf
    is_portable = op.name.partition(".")[0] in _PORTABLE_DIALECTS and op_effects.is_known(op)
    return 1 if is_portable and op.name not in _TIED_TO_THEIR_PLACE else inf


def _may_recurse(function, table):
    return any(each in table.reachable_from(each) for each in table.reachable_from(function))


def add_dead_calls(module, generator):
    """They are run, so only a callee that cannot trap may be given any arguments at all."""
    table, effects = Symbols(module), op_effects.Effects(module)
    harmless = [each for each in table.functions() if effects.of_calling(each) == op_effects.PURE]
    for function in table.functions() if harmless else []:
        callee = generator.choice(harmless)
        is_in_reach = callee.name == function.name and table.homes[callee] is table.homes[function]
        if not is_in_reach or function is callee or function in table.reachable_from(callee):
            continue
        block = generator.choice(list(editing.blocks_within(function, TRANSPARENT)))
        position = generator.randrange(len(block.ops))
        visible = editing.Scopes(function).visible_at(block.ops[position])
        choices = [
            [each for each in visible if each.type == parameter.type]
            for parameter in callee.blocks()[0].arguments
        ]
        if all(choices):
            operands = [generator.choice(each) for each in choices]
            results = [Value(each.type) for each in symbols.returns_of(callee)[0].operands]
            block.ops.insert(position, symbols.new_call(callee, operands, results))
