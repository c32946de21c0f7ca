import pytest

from tests.support.snippets import optimized, outline

LOAD = "memref.load %m[%i] : memref<?xi32>"
STORE = "memref.store %a, %m[%n] : memref<?xi32>"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        pytest.param(
            "%0 = arith.addi %b, %a : i32  %1 = arith.addi %a, %b : i32  use %0 : i32 use %1 : i32",
            "addi use use",
            id="commuted",
        ),
        pytest.param(
            """%0 = arith.cmpi slt, %a, %b : i32  %1 = arith.cmpi sgt, %b, %a : i32
            %2 = arith.cmpi sge, %b, %a : i32  use %0 : i1 use %1 : i1 use %2 : i1""",
            "cmpi cmpi use use use",
            id="mirrored",
        ),
        pytest.param(
            """%0 = arith.constant 0.0 : f32  %1 = arith.constant -0.0 : f32
            use %0 : f32 use %1 : f32""",
            "constant constant use use",
            id="zeros of two signs stay two",
        ),
        pytest.param(
            """%0 = arith.addi %a, %b : i32  %1 = arith.addi %a, %b overflow<nsw> : i32
            use %0 : i32 use %1 : i32""",
            "addi addi use use",
            id="flags count",
        ),
        pytest.param(
            """%0 = arith.muli %a, %b : i32
            scf.if %c { %1 = arith.muli %a, %b : i32  use %1 : i32 }  use %0 : i32""",
            "muli if{use} use",
            id="an earlier outer copy is reused",
        ),
        pytest.param(
            """scf.if %c { %1 = arith.muli %a, %b : i32  use %1 : i32 }
            %0 = arith.muli %a, %b : i32  use %0 : i32""",
            "if{muli use} muli use",
            id="a later outer copy is not moved",
        ),
        pytest.param(
            """%0 = arith.muli %a, %b : i32  use %0 : i32
            scf.forall (%k) in (4) { %1 = arith.muli %a, %b : i32  use %1 : i32 }""",
            "muli use forall{use forall.in_parallel{}}",
            id="reuse in a region that is not isolated",
        ),
        pytest.param(
            """%0 = arith.constant 1 : i32  use %0 : i32
            "my.region"() ({ %1 = arith.constant 1 : i32  use %1 : i32 }) : () -> ()""",
            "constant use region{constant use}",
            id="an unknown op may be isolated",
        ),
        pytest.param(
            """%v = vector.broadcast %a : i32 to vector<4xi32>
            %k = vector.create_mask %n : vector<4xi1>
            %0 = vector.reduction <add>, %v : vector<4xi32> into i32
            %1 = vector.mask %k { vector.reduction <add>, %v : vector<4xi32> into i32 }
                : vector<4xi1> -> i32
            use %0 : i32 use %1 : i32""",
            "broadcast create_mask reduction mask{reduction} use use",
            id="a masked op is not its unmasked twin",
        ),
        pytest.param(
            """%0 = gpu.thread_id x  use %0 : index
            gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %n, %g1 = %n, %g2 = %n)
                threads(%t0, %t1, %t2) in (%s0 = %n, %s1 = %n, %s2 = %n) {
              %1 = gpu.thread_id x  use %1 : index
              gpu.terminator
            }""",
            "thread_id use launch{thread_id use terminator}",
            id="an op that asks its context stays in it",
        ),
        pytest.param(
            """%0 = arith.muli %a, %b : i32  use %0 : i32  cf.cond_br %c, ^l, ^r
            ^l: %1 = arith.muli %a, %b : i32  %2 = arith.subi %1, %b : i32  use %2 : i32 cf.br ^r
            ^r: %3 = arith.subi %0, %b : i32  use %3 : i32""",
            "muli use cond_br ^ subi use br ^ subi use",
            id="only a dominating block lends its values",
        ),
        pytest.param(
            f"%0 = {LOAD} %1 = {LOAD} {STORE} %2 = {LOAD} use %0 : i32 use %1 : i32 use %2 : i32",
            "load store load use use use",
            id="reads merge until a write",
        ),
        pytest.param(
            f"%0 = {LOAD}  gpu.barrier  %1 = {LOAD}  use %0 : i32 use %1 : i32",
            "load barrier load use use",
            id="a barrier parts reads",
        ),
        pytest.param(
            f"""%0 = {LOAD}
            scf.for %k = %i to %n step %n {{ %1 = {LOAD}  memref.store %1, %m[%k] : memref<?xi32> }}
            use %0 : i32""",
            "load for{load store} use",
            id="a write later in a loop parts reads",
        ),
        pytest.param(
            """%p = llvm.mlir.zero : !llvm.ptr
            %0 = llvm.load volatile %p : !llvm.ptr -> i32
            %1 = llvm.load %p atomic acquire {alignment = 4} : !llvm.ptr -> i32
            %2 = llvm.load %p : !llvm.ptr -> i32""",
            "mlir.zero load load",
            id="volatile and atomic reads stay",
        ),
        pytest.param(
            """%0 = memref.alloc() : memref<4xf32>  %1 = memref.alloc() : memref<4xf32>
            %2 = memref.alloc() : memref<4xf32>  use %0 : memref<4xf32> use %1 : memref<4xf32>""",
            "alloc alloc use use",
            id="allocations never merge but do die",
        ),
        pytest.param(
            """%0 = scf.if %c -> i32 { %r = arith.divsi %a, %b : i32  scf.yield %r : i32 }
                else { scf.yield %a : i32 }
            %1 = scf.if %c -> i32 { %r = arith.divsi %a, %b : i32  scf.yield %r : i32 }
                else { scf.yield %a : i32 }
            %2 = scf.if %c -> i32 { %r = arith.divsi %a, %b : i32  scf.yield %r : i32 }
                else { scf.yield %b : i32 }
            use %0 : i32 use %1 : i32 use %2 : i32""",
            "if{divsi} if{divsi} use use use",
            id="whole regions merge",
        ),
    ],
)
def test_what_is_left(body, expected):
    assert outline(body, "cse") == expected


def test_operands_keep_their_order():
    assert '"arith.addi"(%arg1, %arg0)' in optimized(
        "%0 = arith.addi %b, %a : i32 use %0 : i32", "cse"
    )
