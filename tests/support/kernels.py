"""Seeded random GPU kernels, and a simulator that judges a layout of their shared buffers.

The simulator runs the description from which the MLIR is printed, so it shares nothing with the
pass. Each buffer has a length of its own, by which it is recognised in the pass's output.
"""

import random
import re
from itertools import count, product

THREADS = 4
ELEMENT_BYTES = 4


def memref(length):
    return f"memref<{length}xi32, 3>"


class RandomKernel:
    """A statement is a tuple. A buffer is its length, which is a multiple of `THREADS`."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lengths = count(THREADS, THREADS)
        self.attributions = [next(self.lengths) for _ in range(self.random.randint(2, 4))]
        self.body = self.statements(self.attributions, 0)

    def statements(self, buffers, depth):
        choose, body = self.random.choice, []
        for _ in range(self.random.randint(1, 6 if depth < 2 else 3)):
            buffer, roll = choose(buffers), self.random.random()
            if roll < 0.4:  # A phase, as real kernels have them, with some of its parts missing.
                phase = [(choose(["fill", "fill", "poke"]), buffer), ("barrier",), ("read", buffer)]
                body += [each for each in [*phase, ("barrier",)] if self.random.random() < 0.88]
            elif roll < 0.47:
                body.append((choose(["read", "poke", "barrier"]), buffer))
            elif roll < 0.52:
                body.append(
                    ("copy", buffer, self.statements(buffers, depth + 2), choose([0, 0, 1]))
                )
            elif roll < 0.57:
                body.append(("select", buffer, choose(buffers), choose(["flag", "odd"])))
            elif roll < 0.65:
                buffers = [*buffers, next(self.lengths)]
                body.append(("alloc", buffers[-1]))
            elif depth < 3 and roll < 0.8:
                arms = self.statements(buffers, depth + 1), self.statements(buffers, depth + 1)
                body.append(("if", choose(["flag", "flag", "odd"]), arms[0], choose([arms[1], []])))
            elif depth < 3:
                body.append(
                    ("for", choose(["n", "n", "two", "t"]), self.statements(buffers, depth + 1))
                )
        return body

    def text(self):
        attributions = ", ".join(f"%b{each}: {memref(each)}" for each in self.attributions)
        return f"""gpu.module @m {{
          gpu.func @k(%flag: i1, %n: index, %out: memref<64xi32>) workgroup({attributions})
              kernel attributes {{known_block_size = array<i32: {THREADS}, 1, 1>}} {{
            %zero = arith.constant 0 : index
            %one = arith.constant 1 : index
            %two = arith.constant 2 : index
            %value = arith.constant 7 : i32
            %t = gpu.thread_id x
            %width = gpu.block_dim x
            %parity = arith.andi %t, %one : index
            %odd = arith.cmpi eq, %parity, %one : index
            {self.printed(self.body, count())}
            gpu.return
          }}
        }}"""

    def printed(self, body, names):
        return "\n".join(self.statement(each, f"%x{next(names)}", names) for each in body)

    def statement(self, statement, x, names):
        match statement:
            case ("barrier", *_):
                return "gpu.barrier"
            case ("alloc", b):
                return f"%b{b} = memref.alloc() : {memref(b)}"
            case ("poke", b):
                return f"memref.store %value, %b{b}[%parity] : {memref(b)}"
            case ("fill", b):
                return f"""{x}n = arith.constant {b} : index
                    scf.for {x} = %t to {x}n step %width {{
                    memref.store %value, %b{b}[{x}] : {memref(b)} }}"""
            case ("read", b):
                return f"""affine.for {x}i = 0 to {b} {{ {x} = memref.load %b{b}[{x}i] : {memref(b)}
                    memref.store {x}, %out[%t] : memref<64xi32> }}"""
            case ("select", a, b, condition):
                any_length = "memref<?xi32, 3>"
                return f"""{x}a = memref.cast %b{a} : {memref(a)} to {any_length}
                    {x}b = memref.cast %b{b} : {memref(b)} to {any_length}
                    {x} = arith.select %{condition}, {x}a, {x}b : {any_length}
                    {x}v = memref.load {x}[%t] : {any_length}
                    memref.store {x}v, %out[%t] : memref<64xi32>"""
            case ("copy", b, meanwhile, left):
                return f"""{x} = nvgpu.device_async_copy %out[%t], %b{b}[%t], 1
                        : memref<64xi32> to {memref(b)}
                    {x}g = nvgpu.device_async_create_group {x}
                    {self.printed(meanwhile, names)}
                    nvgpu.device_async_wait {x}g {{numGroups = {left} : i32}}"""
            case ("if", condition, yes, no):
                otherwise = f"else {{ {self.printed(no, names)} }}" if no else ""
                return f"scf.if %{condition} {{ {self.printed(yes, names)} }} {otherwise}"
            case ("for", trips, body):
                return (
                    f"scf.for {x} = %zero to %{trips} step %one {{ {self.printed(body, names)} }}"
                )


def offsets_in(output):
    """The offset of each buffer that became a view, from the generic form."""
    pattern = r'value = (\d+) : index.*\n.*"memref.view".* -> memref<(\d+)xi32'
    return {int(length): int(offset) for offset, length in re.findall(pattern, output)}


class _Thread:
    def __init__(self, number, flag, trips):
        self.number = number
        self.inputs = {"flag": flag, "odd": number % 2, "n": trips, "two": 2, "t": number}
        self.instances = {}
        self.copying = []

    def run(self, body, together=True, trip=()):
        """Yields accesses as (instance, element, is a write), and None at a barrier. One that not
        all threads are sure to reach orders nothing."""
        for statement in body:
            match statement:
                case ("barrier", *_) if together:
                    yield None
                    yield from self.copying
                case ("alloc", b):
                    self.instances[b] = (b, trip)
                case ("poke", b):
                    yield self.instance(b), self.number % 2, True
                case ("fill", b):
                    yield from ((self.instance(b), i, True) for i in range(self.number, b, THREADS))
                case ("read", b):
                    yield from ((self.instance(b), i, False) for i in range(b))
                case ("select", a, b, condition):
                    yield self.instance(a if self.inputs[condition] else b), self.number, False
                case ("copy", b, meanwhile, left):
                    self.copying.append((self.instance(b), self.number, True))
                    yield self.copying[-1]
                    yield from self.run(meanwhile, together, trip)
                    self.copying = self.copying[len(self.copying) - left :]
                case ("if", condition, yes, no):
                    arm = yes if self.inputs[condition] else no
                    yield from self.run(arm, together and condition == "flag", trip)
                case ("for", trips, inner):
                    for each in range(self.inputs[trips]):
                        yield from self.run(inner, together and trips != "t", (*trip, each))

    def instance(self, buffer):
        return self.instances.get(buffer, (buffer, ()))


def first_fault(kernel, offsets):
    """A race between two buffers, or a read of bytes that another buffer overwrote."""
    for flag, trips in product([0, 1], [0, 1, 3]):
        threads = [_Thread(number, flag, trips).run(kernel.body) for number in range(THREADS)]
        last_writer, written = {}, set()
        while threads:
            phase, running = [], []
            for thread in threads:
                for access in thread:
                    if access is None:
                        running.append(thread)
                        break
                    phase.append(access)
            threads = running
            if fault := _judge(phase, offsets, last_writer, written):
                return f"flag={flag} n={trips}: {fault}"
    return None


def _judge(phase, offsets, last_writer, written):
    placed = [
        (offsets[instance[0]] + ELEMENT_BYTES * element, instance, is_write)
        for instance, element, is_write in phase
        if instance[0] in offsets
    ]
    writers = {address: instance for address, instance, is_write in placed if is_write}
    for address, instance, is_write in placed:
        if writers.get(address, instance) != instance:
            return f"{instance} races with {writers[address]} at {address}"
        if not is_write and (address, instance) in written and last_writer[address] != instance:
            return f"{instance} reads what {last_writer[address]} wrote at {address}"
    last_writer |= writers
    written.update(writers.items())
    return None
