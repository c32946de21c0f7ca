import pytest

from samebytes import fingerprint, optimize
from tests.support import tools
from tests.support.forms import ANY_ORDER, in_both_forms, normalize
from tests.support.snippets import function, optimized, outline

LOAD = "memref.load %m[%i] : memref<?xi32>"
STORE = "memref.store %a, %m[%n] : memref<?xi32>"
DIVIDE = "arith.divsi %a, %b : i32"
LOOP = "scf.for %k = %i to %n step %n"


def keep(value):
    """A use that, unlike an unknown op, is known to return."""
    return f"vector.print {value} : i32"


@pytest.mark.parametrize(
    ("op", "type"),
    [
        *[
            (f"arith.{name} %a, %b : i32", "i32")
            for name in "divsi divui remsi remui floordivsi ceildivsi ceildivui".split()
        ],
        *[(f"index.{name} %i, %n", "index") for name in "divs divu rems remu floordivs".split()],
        ("llvm.sdiv %a, %b : i32", "i32"),
        ("math.ipowi %a, %b : i32", "i32"),
        ("affine.apply affine_map<()[s0, s1] -> (s0 mod s1)>()[%i, %n]", "index"),
        ("tensor.extract %t[%i] : tensor<4xf32>", "f32"),
        (LOAD, "i32"),
    ],
)
@in_both_forms
def test_what_may_trap_never_leaves_its_guard(op, type, any_order):
    name = op.split()[0].partition(".")[2]
    inner = f"%0 = {op}  use %0 : {type}"
    body = f"scf.if %c {{ {inner} }} else {{ {inner} }}  {LOOP} {{ {inner} }}"
    assert outline(body, normalize(any_order)) == f"if{{{name} use|{name} use}} for{{{name} use}}"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        pytest.param(
            f"{LOOP} {{ {LOOP.replace('%k', '%j')} {{ %0 = arith.addi %k, %n : index"
            "  %1 = arith.muli %a, %b : i32  use %0 : index use %1 : i32 } }",
            "muli for{addi for{use use}}",
            id="safe ops leave loops as far as their operands allow",
        ),
        pytest.param(
            "%0 = arith.muli %a, %b : i32  scf.if %c { use %0 : i32 }",
            "if{muli use}",
            id="safe ops sink to their uses",
        ),
        pytest.param(
            f"%0 = {DIVIDE}  scf.if %c {{ use %0 : i32 }}",
            "divsi if{use}",
            id="a division does not sink into a guard",
        ),
        pytest.param(
            f"scf.if %c {{ %0 = {DIVIDE} {keep('%0')} }}  %1 = {DIVIDE} {keep('%1')}",
            "divsi if{print} print",
            id="a division that is sure to run serves an earlier one",
        ),
        pytest.param(
            f"""scf.if %c {{ %0 = {DIVIDE} {keep("%0")} }}  cf.assert %c, "b is zero"
            %1 = {DIVIDE} {keep("%1")}""",
            "if{divsi print} assert divsi print",
            id="a division stays behind an assertion",
        ),
        pytest.param(
            f"""scf.if %c {{ use %a : i32  scf.if %c {{ %0 = {DIVIDE} {keep("%0")} }} }}
            %1 = {DIVIDE} {keep("%1")}""",
            "if{use if{divsi print}} divsi print",
            id="a division stays behind a branch that may exit",
        ),
        pytest.param(
            f"""%0 = scf.if %c -> i32 {{ %r = {DIVIDE}  scf.yield %r : i32 }}
                else {{ scf.yield %a : i32 }}
            use %a : i32  %1 = {DIVIDE}  {keep("%0")} {keep("%1")}""",
            "if{divsi} use print divsi print",
            id="a branch that may trap stays before an op that may not return",
        ),
        pytest.param(
            f"""%0 = {DIVIDE}  %1 = scf.if %c -> i32 {{ %r = {DIVIDE}  scf.yield %r : i32 }}
                else {{ scf.yield %a : i32 }}
            use %a : i32  {keep("%1")} {keep("%0")}""",
            "divsi use if{} print print",
            id="unless what may trap in it is a duplicate",
        ),
        pytest.param(
            f"%0 = {LOAD}  {STORE}  %1 = {LOAD}  {keep('%1')} {keep('%0')}",
            "load store load print print",
            id="a read stays before the next write",
        ),
        pytest.param(
            f"""%0 = {LOOP} iter_args(%s = %a) -> i32 {{ %r = {LOAD}  scf.yield %r : i32 }}
            {STORE} {keep("%0")}""",
            "for{load} store print",
            id="so does a loop that reads",
        ),
        pytest.param(
            f"""%v = bufferization.to_tensor %m restrict : memref<?xi32> to tensor<?xi32>
            %0 = tensor.extract %v[%i] : tensor<?xi32>  memref.dealloc %m : memref<?xi32>
            {keep("%0")}""",
            "to_tensor extract dealloc print",
            id="so does the use of a tensor that is really a buffer",
        ),
        pytest.param(
            """%0 = tensor.extract %t[%i] : tensor<4xf32>
            bufferization.dealloc_tensor %t : tensor<4xf32>  vector.print %0 : f32""",
            "extract dealloc_tensor print",
            id="so does the use of a tensor that is freed",
        ),
        pytest.param(
            """%0 = arith.muli %a, %b : i32
            scf.forall (%k) in (4) { %1 = arith.subi %a, %b : i32  use %0 : i32 use %1 : i32 }""",
            "muli forall{use subi use forall.in_parallel{}}",
            id="nothing crosses a wall",
        ),
        pytest.param(
            "scf.while : () -> () { scf.condition(%c) } do { scf.yield }",
            "while{condition}",
            id="a loop that may not end stays",
        ),
        pytest.param(
            f"""%w = arith.constant 32 : i32  %o = arith.constant 1 : i32
            {LOOP} {{ %0, %ok = gpu.shuffle xor %a, %o, %w : i32
                %1, %fine = gpu.shuffle xor %a, %o, %w : i32  use %0 : i32 use %1 : i32 }}""",
            "constant constant for{shuffle shuffle use use}",
            id="ops that other threads take part in stay",
        ),
        pytest.param(
            """%0 = arith.index_cast %a : i32 to index
            scf.if %c { %1 = affine.load %m[symbol(%0)] : memref<?xi32>  use %1 : i32 }""",
            "index_cast if{load use}",
            id="an affine symbol stays valid",
        ),
        pytest.param(
            """%0 = arith.index_cast %a : i32 to index  %zero = arith.constant 0 : index
            scf.if %c { %1 = memref.alloc(%0) : memref<?xi32>
                %2 = memref.dim %1, %zero : memref<?xi32>
                affine.for %k = 0 to %2 { use %k : index } }""",
            "index_cast constant if{alloc dim for{use}}",
            id="so does the size of a buffer",
        ),
        pytest.param(
            """%0 = arith.index_cast %a : i32 to index
            scf.if %c { affine.dma_wait %m[symbol(%0)], %n : memref<?xi32> }""",
            "index_cast if{dma_wait}",
            id="so does the index of a transfer",
        ),
        pytest.param(
            """cf.br ^loop(%a : i32)
            ^dead: use %a : i32  cf.br ^loop(%b : i32)
            ^loop(%unused: i32): %0 = arith.addi %unused, %a : i32
                %1 = arith.muli %a, %b : i32  use %1 : i32  cf.cond_br %c, ^loop(%0 : i32), ^exit
            ^exit:""",
            "muli br ^ use cond_br ^",
            id="dead blocks and cycles of block arguments go and natural loops count",
        ),
        pytest.param(
            """cf.cond_br %c, ^p, ^q
            ^p: %0 = arith.muli %a, %b : i32  use %0 : i32  cf.br ^q
            ^q: cf.cond_br %c, ^p, ^exit
            ^exit:""",
            "cond_br ^ cond_br ^ muli use br ^",
            id="nothing is hoisted from an irreducible cycle",
        ),
    ],
)
def test_where_ops_end_up(body, expected):
    assert outline(body, ANY_ORDER) == expected


def test_the_order_of_an_op_and_a_branch_that_repeats_it_matters_only_by_default():
    outer, inner = "%0 = arith.muli %a, %b : i32", "%1 = arith.muli %b, %a : i32"
    branch = f"scf.if %c {{ {inner}  use %1 : i32 }}"
    bodies = f"{outer} {branch} use %0 : i32", f"{branch} {outer} use %0 : i32"
    assert optimized(bodies[0], ANY_ORDER) == optimized(bodies[1], ANY_ORDER)
    assert [outline(each) for each in bodies] == ["muli if{use} use", "if{muli use} muli use"]


def test_by_default_nothing_leaves_a_loop_or_enters_a_branch():
    body = f"""%0 = {LOAD}  %1 = arith.subi %a, %b : i32  scf.if %c {{ {keep("%1")} }}
        {LOOP} {{ %2 = arith.muli %a, %b : i32  {keep("%2")} }}  {keep("%0")}"""
    assert outline(body) == "load subi if{print} for{muli print} print"


def test_by_default_an_outer_value_is_not_reused_behind_a_wall():
    body = """%0 = arith.muli %a, %b : i32  use %0 : i32
        scf.forall (%k) in (4) { %1 = arith.muli %a, %b : i32  use %1 : i32 }"""
    assert outline(body) == "muli use forall{muli use forall.in_parallel{}}"


def test_constants_that_stand_together_are_in_no_order():
    one, two = "%1 = arith.constant 1 : i32", "%2 = arith.constant 2 : i32"
    uses = "use %1 : i32  use %2 : i32"
    assert optimized(f"{one} {two} {uses}") == optimized(f"{two} {one} {uses}")


def test_a_guarded_and_an_unguarded_division_hash_differently():
    guarded = function(f"scf.if %c {{ %0 = {DIVIDE}  use %0 : i32 }}")
    assert fingerprint(guarded) != fingerprint(
        function(f"%0 = {DIVIDE} scf.if %c {{ use %0 : i32 }}")
    )


@pytest.mark.parametrize(
    "guard",
    [
        'cf.assert %c, "no"',
        "use %a : i32",
        "scf.if %c { use %a : i32 }",
        "scf.while : () -> () { scf.condition(%c) } do { scf.yield }",
    ],
)
@pytest.mark.parametrize(
    ("op", "may_trap"),
    [
        (DIVIDE, True),
        (LOAD, True),
        ("llvm.urem %a, %b : i32", True),
        (f"{LOOP} iter_args(%s = %a) -> i32 {{ scf.yield %b : i32 }}", True),
        (f"scf.execute_region -> i32 {{ %r = {DIVIDE}  scf.yield %r : i32 }}", True),
        ("arith.muli %a, %b : i32", False),
        ("scf.if %c -> i32 { scf.yield %a : i32 } else { scf.yield %b : i32 }", False),
    ],
)
def test_only_what_may_trap_has_a_side_of_an_op_that_may_not_return(op, may_trap, guard):
    before, after = (
        fingerprint(function(f"{first}  {second}  {keep('%0')}"), any_order=True)
        for first, second in ((f"%0 = {op}", guard), (guard, f"%0 = {op}"))
    )
    assert (before != after) == may_trap


def test_linalg_ops_with_equal_bodies_merge_and_others_do_not():
    def generic(name, body):
        return f"""{name} = linalg.map ins(%t, %t : tensor<4xf32>, tensor<4xf32>)
            outs(%t : tensor<4xf32>) (%p: f32, %q: f32, %out: f32) {{
              {body} linalg.yield %r : f32 }}  use {name} : tensor<4xf32>\n"""

    square, half = "%s = arith.mulf %p, %p : f32", "%h = arith.subf %q, %x : f32"
    body = generic("%0", f"{square} {half} %r = arith.addf %s, %h : f32")
    body += generic("%1", f"{half} {square} %r = arith.addf %h, %s : f32")
    body += generic("%2", f"{half.replace('%x', '%y')} {square} %r = arith.addf %h, %s : f32")
    assert outline(body, ANY_ORDER) == "map{mulf subf addf} use use map{mulf subf addf} use"


def test_a_graph_region_that_uses_values_early_keeps_its_order():
    text = """
        "my.use"(%2) : (i32) -> ()
        %2 = "arith.addi"(%1, %2) : (i32, i32) -> i32
        %1 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    """
    output = optimize(text)
    assert tools.op_names(output) == ["builtin.module", "my.use", "arith.addi", "arith.constant"]
    assert optimize(output) == output
    tools.mlir_opt(output)


def test_the_blocks_of_an_unknown_op_keep_their_order_and_their_ops():
    body = """"my.region"() ({
          cf.br ^second
        ^unreachable: use %1 : i32  cf.br ^second
        ^second: %1 = arith.muli %a, %b : i32  use %1 : i32  cf.br ^second
        }) : () -> ()"""
    assert outline(body) == "region{br ^ use br ^ muli use br}"


def test_unused_resources_go_and_used_ones_count_in_the_hash():
    def program(used, unused):
        return f"""%0 = "arith.constant"() <{{value = dense_resource<used> : tensor<1xi8>}}>
            : () -> tensor<1xi8>
            "my.use"(%0) : (tensor<1xi8>) -> ()
            {{-# dialect_resources: {{ builtin: {{
                unused: "0x01000000{unused}", used: "0x01000000{used}" }} }} #-}}"""

    assert 'used: "0x0100000007"' in tools.mlir_opt(optimize(program("07", "08")))
    assert fingerprint(program("07", "08")) == fingerprint(program("07", "09"))
    assert fingerprint(program("07", "08")) != fingerprint(program("09", "08"))


@pytest.mark.parametrize(
    "body",
    [
        pytest.param(
            """%null = llvm.mlir.zero : !llvm.ptr
            %r = llvm.invoke @g() to ^loop unwind ^pad : () -> i1
            ^loop: %0 = llvm.xor %r, %r : i1  llvm.cond_br %0, ^loop, ^done
            ^pad: %e = llvm.landingpad (catch %null : !llvm.ptr) : i32  llvm.return
            ^done: llvm.return""",
            id="a landing pad stays first and an invoke's result stays behind it",
        ),
        pytest.param(
            """%0 = llvm.blockaddress <function = @f, tag = <id = 1>> : !llvm.ptr
            "my.use"(%0) : (!llvm.ptr) -> ()  llvm.return
            ^tagged: llvm.blocktag <id = 1>  llvm.unreachable""",
            id="a block whose address is taken stays",
        ),
    ],
)
@in_both_forms
def test_llvms_rules_for_blocks_hold(body, any_order):
    text = f"llvm.func @g() -> i1  llvm.func @f() attributes {{personality = @g}} {{ {body} }}"
    tools.mlir_opt(optimize(tools.generic(text), any_order=any_order))


def test_the_numbers_of_distinct_attributes_do_not_decide_the_order():
    def program(first, second):
        return f"""%a, %b = "my.pair"() : () -> (i32, i32)
            %0 = "math.absi"(%a) {{scope = distinct[{first}]<>}} : (i32) -> i32
            %1 = "math.absi"(%b) {{scope = distinct[{second}]<>}} : (i32) -> i32
            %2 = "arith.addi"(%0, %1) : (i32, i32) -> i32
            "my.use"(%2) : (i32) -> ()"""

    assert optimize(program(0, 1)) == optimize(program(1, 0))


def test_a_flag_with_its_default_value_does_not_count():
    body = "%0 = memref.load %m[%i] {} : memref<?xi32>  use %0 : i32".format
    assert optimized(body("{nontemporal = false}")) == optimized(body(""))
    assert optimized(body("{nontemporal = true}")) != optimized(body(""))
