"""Seeded random programs, in generic form, that are free of undefined behaviour.

A division or a load is often safe only under its guard, so one that left it would crash the run.
"""

import random

MEMORY = "memref<8xi32>"
SIGNATURE = f"(i32, i32, i32, f32, {MEMORY}) -> i32"

_INPUTS = [(0, 0, 0, "0.0"), (7, 0, -3, "-0.0"), (-5, 3, 1, "1.5"), (1 << 30, -1, 6, "0x7FC00000")]
_FLOATS = ["0.000000e+00", "-0.000000e+00", "1.000000e+00", "2.500000e+00", "0x7F800000"]


class Writer:
    """`twist` numbers the one decision that is taken the other way, for a near copy."""

    def __init__(self, seed, twist):
        self.random = random.Random(seed)
        self.twist = twist
        self.decisions = 0
        self.count = 0
        self.lines = []

    def twisted(self):
        self.decisions += 1
        return self.decisions == self.twist

    def fresh(self, type):
        self.count += 1
        return f"%v{self.count}", type

    def op(self, name, operands=(), result=None, properties="", successors=""):
        value = self.fresh(result) if result else None
        properties = f" <{{{properties}}}>" if properties else ""
        self.lines.append(
            f"{_head(name, operands, [value] if value else [])}{successors}{properties}"
            f"{_types(operands, [result] if result else [])}"
        )
        return value

    def holder(self, name, operands, result_types, *regions, properties=""):
        """Each region is a function that emits its contents."""
        results = [self.fresh(type) for type in result_types]
        properties = f" <{{{properties}}}>" if properties else ""
        self.lines.append(_head(name, operands, results) + properties + " ({")
        for index, region in enumerate(regions):
            self.lines += ["}, {"] * bool(index)
            region()
        self.lines.append("})" + _types(operands, result_types))
        return results

    def call_of(self, name, operands, result_types):
        results = [self.fresh(type) for type in result_types]
        head = _head("func.call", operands, results)
        self.lines.append(f"{head} <{{callee = @{name}}}>{_types(operands, result_types)}")
        return results

    def function(self, name, parameters, results, body, *properties):
        """`body` is given the arguments, and gives what to return."""

        def region():
            self.op("func.return", body(self.label("^entry", *parameters)))

        type = f"({', '.join(parameters)}) -> ({', '.join(results)})"
        properties = [f"function_type = {type}", f'sym_name = "{name}"', *properties]
        self.holder("func.func", [], [], region, properties=", ".join(properties))

    def label(self, name, *types):
        arguments = [self.fresh(type) for type in types]
        self.lines.append(f"{name}({', '.join(f'{v}: {type}' for v, type in arguments)}):")
        return arguments

    def constant(self, value, type="i32"):
        return self.op("arith.constant", [], type, f"value = {value} : {type}")

    def pick(self, values, type="i32"):
        """Few and early values are favoured, so that duplicates arise by themselves."""
        fitting = [value for value in values if value[1] == type]
        return self.random.choice(self.random.choice([fitting[:2], fitting[-2:], fitting]))

    def pair(self, values, type="i32"):
        pair = [self.pick(values, type), self.pick(values, type)]
        return pair[::-1] if self.twisted() else pair

    def compare(self, predicate, operands):
        name = "arith.cmpi" if operands[0][1] == "i32" else "arith.cmpf"
        return self.op(name, operands, "i1", f"predicate = {predicate} : i64")

    def condition(self, values):
        type, predicates = self.random.choice([("i32", 10), ("i32", 10), ("f32", 16)])
        predicate = (self.random.randrange(predicates) + self.twisted()) % predicates
        return self.compare(predicate, self.pair(values, type))

    def index(self, values):
        masked = self.op("arith.andi", [self.pick(values), self.constant(7)], "i32")
        return self.op("arith.index_cast", [masked], "index")

    def statements(self, values, depth):
        values = list(values)
        simple = [self.integer] * 5 + [self.float, self.load, self.load, self.select, self.wide]
        nested = [self.branch, self.loop, self.division, self.division, self.far_load]
        rare = [self.store, self.store, self.call] + [self.while_loop, self.blocks] * (depth < 3)
        choices = simple + nested * (depth < 3) + rare * (self.random.random() < 0.6)
        for _ in range(self.random.randint(1, 12 if depth == 0 else 4)):
            values += self.random.choice(choices)(values, depth + 1)
        return values

    def integer(self, values, _):
        names = ["addi", "muli", "xori", "subi", "maxsi", "andi"]
        name = names[self.random.randrange(len(names)) - self.twisted()]
        constant = self.constant(self.random.randint(1, 3) + self.twisted())
        return [self.op(f"arith.{name}", self.pair([*values, constant]), "i32")]

    def wide(self, values, _):
        low, high = self.fresh("i32"), self.fresh("i32")
        operands = self.pair(values)
        self.lines.append(
            _head("arith.mului_extended", operands, [low, high]) + _types(operands, ["i32"] * 2)
        )
        return [high, low] if self.twisted() else [low, high]

    def float(self, values, _):
        constant = self.constant(_FLOATS[self.random.randrange(5) - self.twisted()], "f32")
        name = self.random.choice(["addf", "mulf", "subf", "divf", "maximumf"])
        result = self.op(f"arith.{name}", self.pair([*values, constant], "f32"), "f32")
        bits = self.op("arith.bitcast", [result], "i32")
        is_nan = self.compare(14, [result, result])  # A NaN's payload may change.
        return [result, self.op("arith.select", [is_nan, self.constant(-1), bits], "i32")]

    def select(self, values, _):
        return [self.op("arith.select", [self.condition(values), *self.pair(values)], "i32")]

    def load(self, values, _):
        return [self.op("memref.load", [self.pick(values, MEMORY), self.index(values)], "i32")]

    def store(self, values, _):
        """A store and a load, in either order."""
        memory, stored, where = self.pick(values, MEMORY), self.pick(values), self.index(values)
        loaded = self.op(
            "memref.load", [memory, self.random.choice([where, self.index(values)])], "i32"
        )
        self.op("memref.store", [stored, memory, where])
        if self.twisted():
            self.lines[-2:] = self.lines[:-3:-1]
        return [loaded]

    def call(self, values, _):
        self.op("func.call", [self.pick(values, MEMORY)], None, "callee = @bump")
        return []

    def arm(self, values, depth, *extra):
        def emit():
            inner = self.statements(values, depth)
            for each in extra:
                inner.append(self.op("arith.addi", [each(inner, depth), self.pick(inner)], "i32"))
            self.op("scf.yield", [[value for value in inner if value[1] == "i32"][-1]])

        return emit

    def branch(self, values, depth):
        arms = self.arm(values, depth), self.arm(values, depth)
        return self.holder("scf.if", [self.condition(values)], ["i32"], *arms)

    def division(self, values, depth):
        operands = [self.pick(values), self.pick(values)]
        name = "arith." + self.random.choice(["divsi", "remsi", "divui"])

        def divide(*_):
            return self.op(name, operands, "i32")

        def divide_in_branch(inner, depth):
            arms = self.arm(inner, depth + 1, divide), self.arm(inner, depth + 1)
            return self.holder("scf.if", [self.condition(inner)], ["i32"], *arms)[0]

        def call(inner, depth):
            self.call(inner, depth)
            return operands[0]

        uses = self.random.choices([divide, divide_in_branch, call], k=self.random.randint(1, 3))
        positive = self.compare(4, [operands[1], self.constant(0)])
        arms = self.arm(values, depth, *uses), self.arm(values, depth)
        return self.holder("scf.if", [positive], ["i32"], *arms)

    def far_load(self, values, depth):
        where, memory = self.pick(values), self.pick(values, MEMORY)

        def load(*_):
            index = self.op("arith.index_cast", [where], "index")
            return self.op("memref.load", [memory, index], "i32")

        in_bounds = self.compare(6, [where, self.constant(8)])
        arms = self.arm(values, depth, load), self.arm(values, depth)
        return self.holder("scf.if", [in_bounds], ["i32"], *arms)

    def loop(self, values, depth):
        def body():
            counter, carried = self.label("^body", "index", "i32")
            self.arm([*values, self.op("arith.index_cast", [counter], "i32"), carried], depth)()

        bounds = [self.constant(0, "index"), self.index(values), self.constant(3, "index")]
        return self.holder("scf.for", [*bounds, self.pick(values)], ["i32"], body)

    def while_loop(self, values, depth):
        def test():
            counter, carried = self.label("^test", "i32", "i32")
            self.op(
                "scf.condition", [self.compare(2, [counter, self.constant(2)]), counter, carried]
            )

        def body():
            counter, carried = self.label("^body", "i32", "i32")
            inner = self.statements([*values, counter, carried], depth)
            following = self.op("arith.addi", [counter, self.constant(1)], "i32")
            self.op("scf.yield", [following, self.pick(inner)])

        start = [self.constant(0), self.pick(values)]
        return self.holder("scf.while", start, ["i32", "i32"], test, body)

    def blocks(self, values, depth):
        def body():
            self.op("scf.yield", [self.pick(self.control_flow(values, depth))])

        return self.holder("scf.execute_region", [], ["i32"], body)

    def control_flow(self, values, depth):
        """A diamond or a loop of plain blocks."""
        first, second, third = (f"^b{self.fresh('')[0][1:]}" for _ in range(3))
        if self.random.random() < 0.5:
            self.conditional_jump(self.condition(values), first, [], second, [self.pick(values)])
            for name, types in ((first, []), (second, ["i32"])):
                inner = self.statements(values + self.label(name, *types), depth + 1)
                self.op("cf.br", self.pair(inner), successors=f"[{third}]")
            return values + self.label(third, "i32", "i32")
        self.op("cf.br", [self.constant(0), self.pick(values)], successors=f"[{first}]")
        counter, carried = self.label(first, "i32", "i32")
        values = self.statements([*values, counter, carried], depth + 2)
        self.conditional_jump(self.compare(2, [counter, self.constant(2)]), second, [], third, [])
        inner = self.statements(values + self.label(second), depth + 1)
        following = self.op("arith.addi", [counter, self.constant(1)], "i32")
        self.op("cf.br", [following, self.pick(inner)], successors=f"[{first}]")
        return values + self.label(third)

    def conditional_jump(self, condition, yes, to_yes, no, to_no):
        sizes = f"operandSegmentSizes = array<i32: 1, {len(to_yes)}, {len(to_no)}>"
        self.op("cf.cond_br", [condition, *to_yes, *to_no], None, sizes, f"[{yes}, {no}]")

    def emit(self, name):
        self.lines.append(
            f'"func.func"() <{{function_type = {SIGNATURE}, sym_name = "{name}"}}> ({{'
        )
        values = self.statements(self.label("^entry", "i32", "i32", "i32", "f32", MEMORY), 0)
        for _ in range(self.random.randrange(3)):
            values = self.statements(self.control_flow(values, 0), 1)
        total = self.pick(values)
        for value in [each for each in values if each[1] == "i32"][-6:]:
            scaled = self.op("arith.muli", [total, self.constant(31)], "i32")
            total = self.op("arith.addi", [scaled, value], "i32")
        self.op("func.return", [total])
        return "\n".join([*self.lines, "}) : () -> ()\n"])


def _head(name, operands, results):
    names = ", ".join(value for value, _ in results) + " = " if results else ""
    return f'{names}"{name}"({", ".join(value for value, _ in operands)})'


def _types(operands, result_types):
    return f" : ({', '.join(type for _, type in operands)}) -> ({', '.join(result_types)})"


def random_function(seed, name="f", twist=0):
    return Writer(seed, twist).emit(name)


def near_copy(seed, name="f"):
    """`random_function(seed)` with one operand order, predicate, constant or op changed."""
    original = Writer(seed, 0)
    original.emit(name)
    return random_function(seed, name, random.Random(seed).randint(1, original.decisions or 1))


def with_main(functions, names):
    """A program that prints one line per function: its results and what it left in memory."""
    calls = "".join(
        f"""
        %a{k}_{n} = arith.constant {a} : i32
        %b{k}_{n} = arith.constant {b} : i32
        %c{k}_{n} = arith.constant {c} : i32
        %x{k}_{n} = arith.constant {x} : f32
        call @reset(%m) : ({MEMORY}) -> ()
        %r{k}_{n} = call @{name}(%a{k}_{n}, %b{k}_{n}, %c{k}_{n}, %x{k}_{n}, %m) : {SIGNATURE}
        call @show(%r{k}_{n}, %m) : (i32, {MEMORY}) -> ()
        {"vector.print punctuation <newline>" * (n == len(_INPUTS) - 1)}"""
        for k, name in enumerate(names)
        for n, (a, b, c, x) in enumerate(_INPUTS)
    )
    return f"""{functions}
    func.func @bump(%m: {MEMORY}) {{
      affine.for %i = 0 to 8 {{
        %old = affine.load %m[%i] : {MEMORY}
        %five = arith.constant 5 : i32
        %new = arith.addi %old, %five : i32
        affine.store %new, %m[%i] : {MEMORY}
      }}
      return
    }}
    func.func @reset(%m: {MEMORY}) {{
      affine.for %i = 0 to 8 {{
        %value = arith.index_cast %i : index to i32
        affine.store %value, %m[%i] : {MEMORY}
      }}
      return
    }}
    func.func @show(%result: i32, %m: {MEMORY}) {{
      vector.print %result : i32 punctuation <comma>
      affine.for %i = 0 to 8 {{
        %value = affine.load %m[%i] : {MEMORY}
        vector.print %value : i32 punctuation <comma>
      }}
      return
    }}
    func.func @main() {{
      %m = memref.alloc() : {MEMORY}
      {calls}
      return
    }}"""
