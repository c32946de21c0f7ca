"""Random loops and branches that carry several values of mixed types."""

from tests.support.programs import Writer

_TYPES = ["i32", "i32", "i32", "i32", "f32", "i64", "i1"]
_UPDATES = {"f32": ["addf", "subf"], "i1": ["xori"]}


def passed_around(carried, generator):
    """Each value, or else the next one of its type: that makes swaps and shift chains."""
    share = generator.choice([0, 0.5, 1])
    passed = []
    for position, value in enumerate(carried):
        others = carried[position + 1 :] + carried[: position + 1]
        neighbour = next(each for each in others if each[1] == value[1])
        passed.append(neighbour if generator.random() < share else value)
    return passed


class CarryingWriter(Writer):
    def __init__(self, seed, twist):
        super().__init__(seed, twist)
        self.notable = []  # The decisions that are about calls and carried values.

    def notably_twisted(self):
        self.notable.append(self.decisions + 1)
        return self.twisted()

    def types(self):
        return self.random.choices(_TYPES, k=self.random.randint(2, 5))

    def value_of(self, values, type):
        if type == "i1":
            return self.condition(values)
        if type == "i64":
            return self.op("arith.extsi", [self.pick(values)], type)
        return self.pick(values, type)

    def as_integer(self, value):
        if value[1] == "f32":
            is_nan = self.compare(14, [value, value])  # A NaN's payload may change.
            bits = self.op("arith.bitcast", [value], "i32")
            return self.op("arith.select", [is_nan, self.constant(-1), bits], "i32")
        cast = {"i1": "arith.extui", "i64": "arith.trunci", "index": "arith.index_cast"}
        return self.op(cast[value[1]], [value], "i32") if value[1] in cast else value

    def digest(self, values):
        """One integer that depends on each of `values`, and on their order."""
        total, *others = map(self.as_integer, values)
        factor = self.constant(31) if others else None
        for value in others:
            total = self.op(
                "arith.addi", [self.op("arith.muli", [total, factor], "i32"), value], "i32"
            )
        return total

    def observed(self, results):
        """Some of them are left unused."""
        used = [each for each in results if self.random.random() < 0.8]
        return [*used, self.digest(used)] if used else []

    def starts(self, values, types):
        """Those of one type are often equal."""
        starts = []
        for type in types:
            earlier = [each for each in starts if each[1] == type]
            is_repeated = earlier and self.random.random() < 0.5
            starts.append(earlier[-1] if is_repeated else self.value_of(values, type))
        if "i32" in types and self.notably_twisted():
            starts[types.index("i32")] = self.constant(1001)
        return starts

    def following(self, values, carried, depth):
        """What the next iteration gets. Two values may well change in step."""
        inner, steps, following = self.statements(values + carried, depth), {}, []
        for value in passed_around(carried, self.random):
            if self.random.random() < 0.6:
                type = value[1]
                if type not in steps or self.random.random() < 0.5:
                    name = self.random.choice(_UPDATES.get(type, ["addi", "subi", "xori"]))
                    steps[type] = f"arith.{name}", self.value_of(inner, type)
                value = self.op(steps[type][0], [value, steps[type][1]], type)
            following.append(value)
        return following

    def yielding(self, values, types, depth, terminator="scf.yield"):
        return lambda: self.op(terminator, self.starts(self.statements(values, depth), types))

    def loop(self, values, depth):
        def body():
            counter, *carried = self.label("^body", "index", *types)
            self.op(
                "scf.yield", self.following([*values, self.as_integer(counter)], carried, depth)
            )

        types = self.types()
        bounds = [self.constant(0, "index"), self.index(values), self.constant(2, "index")]
        return self.observed(
            self.holder("scf.for", bounds + self.starts(values, types), types, body)
        )

    def affine_loop(self, values, depth):
        def body():
            counter, *carried = self.label("^body", "index", *types)
            inner = [*values, self.as_integer(counter)]
            if self.random.random() < 0.3:
                inner += self.affine_branch(inner + carried, counter, depth + 1)
            self.op("affine.yield", self.following(inner, carried, depth))

        types = self.types()
        bounds = (
            f"lowerBoundMap = affine_map<() -> (0)>, upperBoundMap = affine_map<() -> (3)>, "
            f"operandSegmentSizes = array<i32: 0, 0, {len(types)}>, step = 1 : index"
        )
        starts = self.starts(values, types)
        return self.observed(self.holder("affine.for", starts, types, body, properties=bounds))

    def affine_branch(self, values, counter, depth):
        types, condition = self.types(), "condition = affine_set<(d0) : (d0 - 1 >= 0)>"
        arms = [self.yielding(values, types, depth, "affine.yield")] * 2
        return self.observed(
            self.holder("affine.if", [counter], types, *arms, properties=condition)
        )

    def while_loop(self, values, depth):
        """Its two regions take the values in different orders."""

        def test():
            arguments = self.label("^test", *types)
            more = self.compare(2, [arguments[0], limit])
            self.op("scf.condition", [more, *(arguments[n] for n in order)])

        def body():
            arguments = self.label("^body", *results)
            counter, *carried = (arguments[order.index(n)] for n in range(len(types)))
            following = self.following([*values, counter], carried, depth)
            self.op("scf.yield", [self.incremented(counter), *following])

        types, limit = ["i32", *self.types()[:4]], self.masked(values)
        order = self.random.sample(range(len(types)), len(types))
        results, starts = [types[n] for n in order], self.starts(values, types[1:])
        return self.observed(
            self.holder("scf.while", [self.constant(0), *starts], results, test, body)
        )

    def masked(self, values):
        return self.op("arith.andi", [self.pick(values), self.constant(3)], "i32")

    def incremented(self, counter):
        return self.op("arith.addi", [counter, self.constant(1)], "i32")

    def branch(self, values, depth):
        types = self.types()
        arms = [self.yielding(values, types, depth)] * 2
        return self.observed(self.holder("scf.if", [self.condition(values)], types, *arms))

    def cases(self):
        cases = self.random.sample(range(4), self.random.randint(2, 3))
        return cases[::-1] if self.notably_twisted() else cases

    def switch(self, values, depth):
        types, cases = self.types(), self.cases()
        arms = [self.yielding(values, types, depth + 1)] * (len(cases) + 1)
        flag = self.op("arith.index_cast", [self.masked(values)], "index")
        listed = f"cases = array<i64: {str(cases)[1:-1]}>"
        return self.observed(
            self.holder("scf.index_switch", [flag], types, *arms, properties=listed)
        )

    def control_flow(self, values, depth):
        kinds = [super().control_flow, self.loop_of_blocks, self.switch_of_blocks]
        return self.random.choice(kinds)(values, depth)

    def block_names(self, count):
        return [f"^b{self.fresh('')[0][1:]}" for _ in range(count)]

    def loop_of_blocks(self, values, depth):
        (head, exit), types, limit = self.block_names(2), self.types(), self.masked(values)
        self.op("cf.br", [self.constant(0), *self.starts(values, types)], successors=f"[{head}]")
        counter, *carried = self.label(head, "i32", *types)
        following = self.following([*values, counter], carried, depth + 1)
        more = self.compare(2, [counter, limit])
        self.conditional_jump(more, head, [self.incremented(counter), *following], exit, following)
        return values + self.observed(self.label(exit, *types))

    def switch_of_blocks(self, values, depth):
        """Several cases may lead to one block, with different arguments."""
        (side, join), types, cases = self.block_names(2), self.types(), self.cases()
        targets = [side, *self.random.choices([side, join], k=len(cases))]
        operands = [each for _ in targets for each in self.starts(values, types)]
        properties = (
            f"case_operand_segments = array<i32: {str([len(types)] * len(cases))[1:-1]}>, "
            f"case_values = dense<{cases}> : vector<{len(cases)}xi32>, "
            f"operandSegmentSizes = array<i32: 1, {len(types)}, {len(types) * len(cases)}>"
        )
        successors = f"[{', '.join(targets)}]"
        self.op("cf.switch", [self.masked(values), *operands], None, properties, successors)
        following = self.following(values, self.label(side, *types), depth + 1)
        self.op("cf.br", following, successors=f"[{join}]")
        return values + self.observed(self.label(join, *types))
