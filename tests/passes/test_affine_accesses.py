import random

import pytest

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


@pytest.mark.parametrize("passes", ["cse", "normalize"])
@pytest.mark.parametrize("stores", [False, True])
def test_a_chain_of_them_merges_unless_a_store_comes_between(passes, stores):
    """Each link is loaded twice, and the two are seen to be equal only once the last two are."""
    memory = "memref<64xindex>"
    links = "".join(
        f"""%b{n + 1} = affine.load %m[(symbol(%b{n}) + symbol(%c{n})) mod 64] : {memory}
        {f"memref.store %one, %m[%b{n + 1}] : {memory}" * (stores and n == 5)}
        %c{n + 1} = affine.load %m[(symbol(%b{n}) * 2) mod 64] : {memory}
        """
        for n in range(20)
    )
    before = tools.generic(f"""func.func @main() {{
        %m = memref.alloc() : {memory}
        affine.for %p = 0 to 64 {{
            %next = affine.apply affine_map<(d0) -> ((d0 * 7 + 3) mod 64)>(%p)
            affine.store %next, %m[%p] : {memory}
        }}
        %one = arith.constant 1 : index
        %b0 = affine.load %m[symbol(%one)] : {memory}
        %c0 = affine.load %m[symbol(%one)] : {memory}
        {links}
        vector.print %b20 : index  vector.print %c20 : index
        return
    }}""")
    after = optimize(before, passes)
    assert after.count("affine.load") == (36 if stores else 21)
    assert tools.run_main(after).stdout == tools.run_main(before).stdout
