"""Respelling private symbols: copies, unused ones, their names and their order."""

from tests.support import symbols
from tests.support.editing import clone
from tests.support.generic_form import Op
from tests.support.symbols import Symbols


def copy_functions(module, generator):
    """Any call may go to either copy, those in the two copies included."""
    table = Symbols(module)
    for function in filter(symbols.has_body, table.private()):
        if generator.random() < 0.4:
            copy = _add_copy(function, table.homes[function], generator)
            for call in table.users(function):
                symbols.point_at(call, generator.choice([function, copy]))


def add_unused(module, generator):
    table = Symbols(module)
    if not (functions := table.functions()):
        return
    model = generator.choice(functions)
    home = table.homes[model]
    if model in table.private() and generator.random() < 0.5:
        _add_copy(model, home, generator)
    dialect = model.name.partition(".")[0]
    names = [symbols.fresh_name(generator) for _ in range(generator.randrange(3))]
    ring = [symbols.new_function(dialect, name, [], [], []) for name in names]
    for caller, callee in zip(ring, ring[1:] + ring[:1], strict=True):
        if generator.random() < 0.8:
            caller.blocks()[0].ops.insert(0, symbols.new_call(callee, [], []))
    home.ops += ring
    if any(op.name.startswith("memref.") for op in model.walk()) and generator.random() < 0.5:
        home.ops.append(_new_global(generator))


def rename_and_move(module, generator):
    """Names are also traded, so that nothing can rest on how they sort."""
    table = Symbols(module)
    private = table.private()
    users = [table.users(each) for each in private]
    names = [
        generator.choice([each.properties["sym_name"], symbols.fresh_name(generator)])
        for each in generator.sample(private, len(private))
    ]
    for symbol, name, its_users in zip(private, names, users, strict=True):
        symbol.properties["sym_name"] = name
        for user in its_users:
            symbols.point_at(user, symbol)
        ops = table.homes[symbol].ops
        ops.remove(symbol)
        ops.insert(generator.randint(0, len(ops)), symbol)


def _add_copy(function, home, generator):
    copy = clone(function, {})
    copy.properties["sym_name"] = symbols.fresh_name(generator)
    home.ops.append(copy)
    return copy


def _new_global(generator):
    properties = {
        "initial_value": f"dense<{generator.randrange(4)}> : tensor<8xi32>",
        "sym_name": symbols.fresh_name(generator),
        "sym_visibility": '"private"',
        "type": "memref<8xi32>",
    }
    return Op("memref.global", properties=properties)
