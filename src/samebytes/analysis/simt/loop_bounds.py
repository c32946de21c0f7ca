"""The bounds of counted loops."""

from samebytes.analysis.simt.evaluation import Evaluator, PerThread
from samebytes.hints import Final
from samebytes.ir import attributes
from samebytes.ir.attributes import constant_of, number_in
from samebytes.ir.core import Operation

COUNTED_LOOPS: Final = ("affine.for", "scf.for")


def bounds(loop: Operation, evaluator: Evaluator) -> list[PerThread] | None:
    """The lower bound, the upper bound and the step, if all are known."""
    signature = loop.signature
    if signature.name == "scf.for":
        return evaluator.evaluate_all(loop.operands[:3])
    try:  # Older MLIR states no operand segments.
        middle = attributes.affine_map(signature, "lowerBoundMap").inputs
    except attributes.SpellingError:
        return None
    end = len(loop.operands) - len(loop.results)
    maps = [attributes.attribute(signature, key) for key in ("lowerBoundMap", "upperBoundMap")]
    lower = evaluator.apply_map(maps[0], loop.operands[:middle]) or []
    upper = evaluator.apply_map(maps[1], loop.operands[middle:end]) or []
    step = [number_in(signature.attribute("step")) or 0] * evaluator.count
    return [lower[0], upper[0], step] if len(lower) == len(upper) == 1 else None


def runs_at_least_once(loop: Operation) -> bool:
    if loop.signature.name != "scf.for":
        return False
    lower, upper = constant_of(loop.operands[0]), constant_of(loop.operands[1])
    # Such bounds compare alike whatever their width and sign.
    limit = 1 << (31 if loop.operands[0].type in ("index", "i32", "i64") else 7)
    return lower is not None and upper is not None and 0 <= lower < upper < limit
