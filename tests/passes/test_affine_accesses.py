import random

from samebytes import fingerprint, optimize
from tests.support import tools
from tests.support.snippets import outline

MEMORY = "memref<4096x4096xindex>"


def random_expression(generator, depth=0):
    def inner():
        return random_expression(generator, depth + 1)

    if depth == 3 or generator.random() < 0.25:
        return generator.choice(["%i", "%j", "%k", "symbol(%s)", "symbol(%t)", "%i", "%j", "3"])
    number = generator.choice([2, 3, 4])
    forms = ["{} + {}", "{} + {}", "{} - ({})", f"({{}}) * {number}", "-({})"]
    forms += [f"({{}}) {name} {number}" for name in ("floordiv", "mod", "ceildiv")]
    return generator.choice(forms).format(inner(), inner())


def program(seeds):
    """`%i` and `%j` become one value, and so do `%s` and `%t`. Each load prints its address."""
    generators = [random.Random(seed) for seed in seeds]
    loads = "".join(
        f"""%v{n} = affine.load %m[{random_expression(each)} + 2000,
            {random_expression(each)} + 2000] : {MEMORY}
        vector.print %v{n} : index
        """
        for n, each in enumerate(generators)
    )
    return f"""func.func @main() {{
        %m = memref.alloc() : {MEMORY}
        affine.for %p = 1500 to 2500 {{ affine.for %q = 1500 to 2500 {{
            %address = affine.apply affine_map<(d0, d1) -> (d0 * 4096 + d1)>(%p, %q)
            affine.store %address, %m[%p, %q] : {MEMORY}
        }} }}
        %s = arith.constant 5 : index
        %t = arith.constant 5 : index
        affine.for %k = 0 to 3 {{
            %i = affine.apply affine_map<(d0) -> (d0 * 3 - 1)>(%k)
            %j = affine.apply affine_map<(d0) -> (d0 * 3 - 1)>(%k)
            {loads}
        }}
        return
    }}"""


def test_rewritten_accesses_reach_the_same_elements():
    before = tools.generic(program(range(300)))
    expected = tools.run_main(before).stdout
    assert len(expected.split()) == 900
    assert tools.run_main(optimize(before)).stdout == expected


def test_cse_finds_the_accesses_that_become_equal():
    body = """%0 = arith.addi %i, %n : index  %1 = arith.addi %n, %i : index
        %2 = affine.load %m[%0 + %1] : memref<?xi32>  %3 = affine.load %m[%0 * 2] : memref<?xi32>
        use %2 : i32 use %3 : i32"""
    assert outline(body, "cse") == "addi load use use"


def test_custom_syntax_keeps_its_hash():
    before = program(range(300))
    after = optimize(before)
    assert optimize(after) == after
    assert fingerprint(after) == fingerprint(before)
