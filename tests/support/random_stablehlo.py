"""Seeded random StableHLO modules, in generic form, that `jax_runner.py` can run."""

from tests.support.programs import Writer
from tests.support.random_carried import passed_around

VECTOR, SCALAR = "tensor<4xi32>", "tensor<i32>"

_BINARY = ["add", "add", "subtract", "multiply", "xor", "maximum"]


def random_stablehlo(seed):
    """Its `@main` takes two vectors and a scalar."""
    return _Module(seed, 0).emit()


class _Module(Writer):
    def emit(self):
        self.helpers = []
        for number in range(self.random.randint(1, 3)):
            helper = f"helper{number}", self.types(VECTOR, SCALAR), self.types()[1:]
            self.define(*helper, self.random.randint(1, 2), "private")
            self.helpers.append(helper)
        self.define("main", [VECTOR, VECTOR, SCALAR], [VECTOR, VECTOR, SCALAR], 0, "public")
        return "\n".join(['"builtin.module"() ({', *self.lines, "}) : () -> ()\n"])

    def define(self, name, parameters, results, depth, visibility):
        def body(arguments):
            values = self.statements(arguments, depth)
            return [self.total(values, type) for type in results]

        self.function(name, parameters, results, body, f'sym_visibility = "{visibility}"')

    def types(self, *required):
        count = self.random.randint(2, 4) - len(required)
        return [*required, *self.random.choices([VECTOR, VECTOR, SCALAR], k=count)]

    def total(self, values, type):
        """Made from recent values, so that little is dead."""
        recent = [each for each in values if each[1] == type][-5:]
        total, *others = self.random.sample(recent, min(3, len(recent)))
        for value in others:
            total = self.op("stablehlo.subtract", [value, total], type)
        return total

    def constant(self, value, type=SCALAR):
        return self.op("stablehlo.constant", [], type, f"value = dense<{value}> : {type}")

    def compare(self, direction, operands):
        properties = f"comparison_direction = #stablehlo<comparison_direction {direction}>"
        return self.op(
            "stablehlo.compare", operands, operands[0][1].replace("i32", "i1"), properties
        )

    def masked(self, values):
        return self.op("stablehlo.and", [self.pick(values, SCALAR), self.constant(3)], SCALAR)

    def statements(self, values, depth):
        kinds = [self.binary, self.binary, self.select, self.broadcast]
        kinds += [self.call] * 2 * bool(self.helpers)
        kinds += [self.loop, self.loop, self.branch, self.switch] * (2 - depth)
        values = list(values)
        for _ in range(self.random.randint(3, 5) if depth == 0 else self.random.randint(1, 2)):
            values += self.random.choice(kinds)(values, depth + 1)
        return values

    def binary(self, values, _):
        type = self.random.choice([VECTOR, SCALAR])
        numbers = [self.random.randint(-3, 3) for _ in range(4)]
        constant = self.constant(numbers if type == VECTOR else numbers[0], type)
        name = f"stablehlo.{self.random.choice(_BINARY)}"
        return [self.op(name, self.pair([*values, constant], type), type)]

    def select(self, values, _):
        mask = self.compare(self.random.choice(["LT", "GE", "NE"]), self.pair(values, VECTOR))
        return [self.op("stablehlo.select", [mask, *self.pair(values, VECTOR)], VECTOR)]

    def broadcast(self, values, _):
        operands, properties = [self.pick(values, SCALAR)], "broadcast_dimensions = array<i64>"
        return [self.op("stablehlo.broadcast_in_dim", operands, VECTOR, properties)]

    def picks(self, values, types):
        return [self.pick(values, type) for type in types]

    def call(self, values, _):
        name, parameters, results = self.random.choice(self.helpers)
        return self.call_of(name, self.picks(values, parameters), results)

    def loop(self, values, depth):
        def test():
            counter, *_ = self.label("^test", *types)
            self.op("stablehlo.return", [self.compare("LT", [counter, limit])])

        def body():
            counter, *carried = self.label("^body", *types)
            inner = self.statements([*values, counter, *carried], depth)
            following = [self.op("stablehlo.add", [counter, self.constant(1)], SCALAR)]
            for value in passed_around(carried, self.random):
                if self.random.random() < 0.6:
                    value = self.op("stablehlo.add", [value, self.pick(inner, value[1])], value[1])
                following.append(value)
            self.op("stablehlo.return", following)

        types, limit = [SCALAR, *self.types()], self.masked(values)
        starts = [self.constant(0), *self.picks(values, types[1:])]
        return self.holder("stablehlo.while", starts, types, test, body)

    def choice(self, name, selector, count, values, depth):
        def arm():
            self.op("stablehlo.return", self.picks(self.statements(values, depth), types))

        types = self.types()
        return self.holder(name, [selector], types, *[arm] * count)

    def branch(self, values, depth):
        condition = self.compare("LT", [self.masked(values), self.constant(2)])
        return self.choice("stablehlo.if", condition, 2, values, depth)

    def switch(self, values, depth):
        return self.choice("stablehlo.case", self.masked(values), 3, values, depth)
