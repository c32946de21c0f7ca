"""From merge instructions to nested constructs, in one walk that follows the branches.

Each block is visited once, in an order that only the branches decide, so no id and no address
can steer the result. A branch to a label that some construct around it has claimed is an exit.
Any other branch goes on in the same region. Blocks that nothing reaches are left behind.
"""

from samebytes.hints import final
from samebytes.ir import syntax, walk
from samebytes.ir.building import retype
from samebytes.ir.core import Block, Operation, Region, Value
from samebytes.spirv import opcodes
from samebytes.spirv.decode.blocks import RawBlock, RawFunction
from samebytes.spirv.decode.frames import Arrival, Construct, JoinPoint, UnstructuredError
from samebytes.spirv.decode.instructions import Translator
from samebytes.spirv.dialect import listed


def structurize(translator: Translator, function: RawFunction) -> None:
    """Fill the function's entry block, or raise `UnstructuredError`."""
    structurizer = _Structurizer(translator, function)
    entry = next(iter(function.blocks.values()))
    if entry.phis:
        raise translator.stream.error(entry.phis[0], "the first block cannot have a phi")
    walk.run(structurizer.fill(entry, []))
    for op, arrivals in structurizer.unfinished:
        for arrival in arrivals:
            op.operands += arrival.values
        retype(op, translator.signatures)


@final
class _Claim:
    """A branch to the claimed block is the op `exit`, and leads to `join`."""

    def __init__(self, exit: str, construct: Construct, join: JoinPoint) -> None:
        self.exit = exit
        self.construct = construct
        self.join = join


@final
class _Structurizer:
    def __init__(self, translator: Translator, function: RawFunction) -> None:
        self.translator = translator
        self.function = function
        self.stream = translator.stream
        self.frames = translator.frames
        self.visited: set[RawBlock] = set()
        self.claims: dict[RawBlock, _Claim] = {}
        self.innermost: dict[str, list[Construct]] = {}
        self.continuing = 0  # How many continue constructs we are in.
        self.falls_to: dict[RawBlock, RawBlock] = {}
        self.cases: list[RawBlock] = []  # Those that we are in.
        # What an op carries may grow until the function ends.
        self.unfinished: list[tuple[Operation, list[Arrival]]] = []

    def fill(self, block: RawBlock, values: list[Value], in_loop: bool = False) -> walk.Task:
        """Fill the current region, from `block` on. Its phis take `values`. With `in_loop`,
        `block` is the header of the loop that the region belongs to."""
        while True:
            merge = self.stream.opcode(block.merge) if block.merge and not in_loop else 0
            in_loop = False
            if merge != opcodes.LOOP_MERGE:
                self.add_instructions(block, values)
            if not merge:
                successor = self.add_terminator(block)
                if successor is None:
                    return
                block, values = successor, self.function.carried(block, successor)
                continue

            after = self.target(block.merge, 1)
            if merge == opcodes.LOOP_MERGE:
                construct = self.open("spv.loop", "spv.break", block, [])
                yield self.loop(construct, block, values)
            elif self.stream.opcode(block.terminator) == opcodes.BRANCH_CONDITIONAL:
                construct = self.open("spv.selection", "spv.yield", block, [self.condition(block)])
                yield self.selection(construct, block)
            elif self.stream.opcode(block.terminator) == opcodes.SWITCH:
                selector = self.condition(block)
                construct = self.open("spv.switch", "spv.break_switch", block, [selector])
                yield self.switch(construct, block)
            else:
                raise UnstructuredError
            del self.claims[after]
            self.innermost[construct.op.signature.name].pop()
            if not construct.results.arrivals:
                if self.continuing:  # Its loop would lose the back edge.
                    raise UnstructuredError
                construct.results.values.clear()
                self.append(self.translator.make("spv.Unreachable", "", [], 0))
                return
            block, values = after, list(construct.results.values)

    def add_instructions(self, block: RawBlock, values: list[Value]) -> None:
        if block in self.visited:
            raise UnstructuredError
        self.visited.add(block)
        translator, into = self.translator, self.frames.current.block
        translator.add_label(block.start, into)
        for index, at in enumerate(block.phis):
            translator.add_phi(at, values[index], into)
        for at in block.body:
            translator.add(at, into)

    def add_terminator(self, block: RawBlock) -> RawBlock | None:
        """End a block that opens no construct. Return the block that goes on in this region."""
        stream, at = self.stream, block.terminator
        opcode = stream.opcode(at)
        if opcode == opcodes.SWITCH:
            raise UnstructuredError
        if opcode != opcodes.BRANCH and opcode != opcodes.BRANCH_CONDITIONAL:
            self.append(self.translator.operation(at))
            return None
        onward = self.target(at, 1 if opcode == opcodes.BRANCH else 3)
        if opcode == opcodes.BRANCH_CONDITIONAL and (taken := self.target(at, 2)) is not onward:
            entries = self.weights(at)
            if taken not in self.claims or self.repeats(onward):
                taken, onward = onward, taken
                entries["negated"] = ""
            if taken not in self.claims:
                raise UnstructuredError
            if self.repeats(taken):
                if onward not in self.claims or self.claims[onward].exit != "spv.break":
                    raise UnstructuredError
                self.add_exit(block, [taken, onward], "_while", entries)
                return None
            self.add_exit(block, [taken], "_if", entries)
        if onward not in self.claims:
            return onward
        self.add_exit(block, [onward], "", {})
        return None

    def add_exit(
        self, source: RawBlock, targets: list[RawBlock], suffix: str, entries: dict[str, str]
    ) -> None:
        own, arrivals = [self.condition(source)] if suffix else [], []
        for target in targets:
            claim = self.claims[target]
            construct = claim.construct
            if self.innermost[construct.op.signature.name][-1] is not construct:
                raise UnstructuredError
            if claim.exit == "spv.repeat" and self.frames.current not in construct.frames[1:]:
                raise UnstructuredError
            if claim.exit == "spv.fallthrough" and (
                self.falls_to.setdefault(self.cases[-1], target) is not target
            ):
                raise UnstructuredError
            values = self.function.carried(source, target)
            arrivals.append(self.frames.arrive(claim.join, values))
        properties = syntax.dictionary(entries) if entries else ""
        name = self.claims[targets[0]].exit + suffix
        self.append(op := self.translator.make(name, properties, own, source.terminator))
        self.unfinished.append((op, arrivals))

    def open(self, name: str, exit: str, header: RawBlock, own: list[Value]) -> Construct:
        at = header.merge
        self.append(op := self.translator.make(name, self.translator.controls(at), own, at))
        after = self.target(at, 1)
        op.results = [Value(type, op) for type in self.function.phi_types(after)]
        construct = Construct(op, JoinPoint(op.results, op))
        self.claim(after, exit, construct, construct.results)
        self.innermost.setdefault(name, []).append(construct)
        return construct

    def selection(self, construct: Construct, header: RawBlock) -> walk.Task:
        for index in (2, 3):
            self.frames.enter(construct, Block())
            target = self.target(header.terminator, index)
            if target in self.claims:
                self.add_exit(header, [target], "", {})
            else:
                yield self.fill(target, self.function.carried(header, target))
            self.frames.leave()
        blocks = [frame.block for frame in construct.frames]
        self.finish(construct, blocks, [], self.weights(header.terminator))

    def switch(self, construct: Construct, header: RawBlock) -> walk.Task:
        literals, targets = self.function.cases(header.terminator, construct.op.operands[0])
        blocks = {target: Block() for target in targets}
        entered: dict[RawBlock, Arrival] = {}
        for target, block in blocks.items():
            if target not in self.claims:
                join = self.claim_arguments(target, "spv.fallthrough", construct, block)
                entered[target] = self.frames.arrive(join, self.function.carried(header, target))
        for target, block in blocks.items():
            self.frames.enter(construct, block)
            self.cases.append(target)
            if target in entered:
                claim = self.claims.pop(target)
                yield self.fill(target, list(block.arguments))
                self.claims[target] = claim
            else:
                self.add_exit(header, [target], "", {})
            self.cases.pop()
            self.frames.leave()
        for target in entered:
            del self.claims[target]

        order = {case: index for index, case in enumerate(self.chained(list(blocks)))}
        entries = {
            "cases": listed(literals),
            "default": str(order[targets[-1]]),
            "targets": listed([str(order[target]) for target in targets[:-1]]),
        }
        arrivals = [entered[case] for case in order if case in entered]
        self.finish(construct, [blocks[case] for case in order], arrivals, entries)

    def chained(self, cases: list[RawBlock]) -> list[RawBlock]:
        """`cases`, with each that is fallen into right after the one that falls."""
        successors = [self.falls_to[case] for case in cases if case in self.falls_to]
        fallen_into, order = set(successors), []
        if len(fallen_into) < len(successors):
            raise UnstructuredError
        for case in cases:
            if case not in fallen_into:
                order.append(case)
                while order[-1] in self.falls_to:
                    order.append(self.falls_to[order[-1]])
        if len(order) < len(cases):
            raise UnstructuredError
        return order

    def loop(self, construct: Construct, header: RawBlock, initial: list[Value]) -> walk.Task:
        """If the header is its own continue target, the whole loop is the second region."""
        body, latch, target = Block(), Block(), self.target(header.merge, 2)
        top = self.claim_arguments(header, "spv.repeat", construct, body)
        entered = self.frames.arrive(top, list(initial))
        self.frames.enter(construct, body)
        arguments = list(body.arguments)
        if target is header:
            latch.arguments = [Value(argument.type) for argument in arguments]
            continuing = construct.continuing = JoinPoint(latch.arguments, None)
            self.add_bare_exit("spv.continue", continuing, arguments)
        else:
            continuing = self.claim_arguments(target, "spv.continue", construct, latch)
            construct.continuing = continuing
            yield self.fill(header, arguments, in_loop=True)
            del self.claims[target]
        self.frames.leave()

        self.frames.enter(construct, latch)
        self.continuing += 1
        if continuing.arrivals:
            yield self.fill(target, list(latch.arguments), in_loop=target is header)
        else:
            latch.arguments.clear()
            self.add_bare_exit("spv.repeat", top, initial)
        self.continuing -= 1
        self.frames.leave()
        del self.claims[header]
        self.finish(construct, [body, latch], [entered], {})

    def add_bare_exit(self, name: str, join: JoinPoint, values: list[Value]) -> None:
        self.append(op := self.translator.make(name, "", [], 0))
        self.unfinished.append((op, [self.frames.arrive(join, list(values))]))

    def finish(
        self,
        construct: Construct,
        blocks: list[Block],
        arrivals: list[Arrival],
        entries: dict[str, str],
    ) -> None:
        op = construct.op
        op.regions = tuple([Region([block]) for block in blocks])
        for key, value in entries.items():
            op.signature = self.translator.signatures.with_attribute(op.signature, key, value)
        self.unfinished.append((op, arrivals))

    def claim(self, block: RawBlock, exit: str, construct: Construct, join: JoinPoint) -> None:
        if block in self.claims or block in self.visited:
            raise UnstructuredError
        self.claims[block] = _Claim(exit, construct, join)

    def claim_arguments(
        self, block: RawBlock, exit: str, construct: Construct, entry: Block
    ) -> JoinPoint:
        entry.arguments = [Value(type) for type in self.function.phi_types(block)]
        self.claim(block, exit, construct, join := JoinPoint(entry.arguments, None))
        return join

    def repeats(self, block: RawBlock) -> bool:
        return block in self.claims and self.claims[block].exit == "spv.repeat"

    def target(self, at: int, index: int) -> RawBlock:
        return self.function.block(self.stream.words[at + index], at)

    def condition(self, block: RawBlock) -> Value:
        return self.translator.use(self.stream.words[block.terminator + 1], block.terminator)

    def weights(self, at: int) -> dict[str, str]:
        weights = [str(each) for each in self.stream.words[at + 4 : self.stream.end(at)]]
        return {"weights": listed(weights)} if weights else {}

    def append(self, op: Operation) -> None:
        self.frames.current.block.operations.append(op)
