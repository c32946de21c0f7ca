"""Respelling how a SPIR-V value reaches its users: through phis and local variables."""

from tests.support.spirv_listing import Line

_SCALARS = (["OpTypeBool"], ["OpTypeInt", "32"], ["OpTypeFloat", "32"])

# Nothing may be put just before these, or they are not about a value's own block.
_NO_DETOUR = ("OpPhi", "OpBranchConditional", "OpSwitch", "OpExtInst")


def add_phis(listing, generator):
    """Unused ones, and ones that hand on the same value along every edge."""
    for function in [each for each in listing.functions if each.blocks]:
        labels, types = list(function.blocks), _plain_values(function, listing)
        reachable = function.reachable_from(labels[0])
        successors = {label: function.successors(label) for label in labels}
        for label in [each for each in labels[1:] if each in reachable]:
            block = function.blocks[label]
            parents = [each for each in labels if label in successors[each]]
            if generator.random() < 0.15:
                sent = [listing.constant(generator.randrange(4)) for _ in parents]
                block.insert(0, _phi(listing.fresh(), listing.uint(), sent, parents))
            own = {line.result for line in block}
            uses = [(user, id) for user, id in _uses(block, types) if id not in own]
            if uses and generator.random() < 0.4:
                (user, value), phi = generator.choice(uses), listing.fresh()
                user.words = user.renamed({value: phi}).words
                is_loop = any(line.opcode == "OpLoopMerge" for line in block)
                before = function.reachable_from(labels[0], [label]) if is_loop else parents
                sent = [
                    value if each in before else generator.choice([value, phi]) for each in parents
                ]
                block.insert(0, _phi(phi, types[value], sent, parents))


def add_variables(listing, generator):
    """Unused ones, and ones that take a value from where it is made to one of its users."""
    for function in [each for each in listing.functions if each.blocks]:
        types = _plain_values(function, listing)
        makers = {
            line.result: (line, block) for block in function.blocks.values() for line in block
        }
        while generator.random() < 0.4:
            _add_variable(function, listing.uint(), listing)
        for block in function.blocks.values():
            for user, value in _uses(block, types):
                maker, home = makers[value]
                if maker.opcode == "OpPhi" or generator.random() > 0.08:
                    continue
                variable, loaded = _add_variable(function, types[value], listing), listing.fresh()
                home.insert(home.index(maker) + 1, Line(f"OpStore {variable} {value}"))
                block.insert(
                    block.index(user), Line(f"{loaded} = OpLoad {types[value]} {variable}")
                )
                user.words = user.renamed({value: loaded}).words


def _add_variable(function, type, listing):
    variable, pointer = listing.fresh(), listing.declared(f"OpTypePointer Function {type}")
    entry = next(iter(function.blocks.values()))
    entry.insert(0, Line(f"{variable} = OpVariable {pointer} Function"))
    return variable


def _phi(id, type, values, parents):
    pairs = " ".join(f"{value} {parent}" for value, parent in zip(values, parents, strict=True))
    return Line(f"{id} = OpPhi {type} {pairs}")


def _uses(block, values):
    users = [line for line in block if line.opcode not in _NO_DETOUR]
    return [(user, id) for user in users for id in dict.fromkeys(user.uses) if id in values]


def _plain_values(function, listing):
    """The type of each scalar and vector that `function` computes and nothing decorates."""
    types, decorated = set(), set()
    for line in listing.head:
        is_vector = line.opcode == "OpTypeVector" and line.words[3] in types
        if is_vector or line.words[2:4] in _SCALARS:
            types.add(line.result)
        if "Decorate" in line.opcode:
            decorated.update(line.uses)
    return {
        line.result: line.words[3]
        for line in function.code()
        if line.result and line.result not in decorated and line.opcode != "OpUndef"
        if line.words[3] in types
    }
