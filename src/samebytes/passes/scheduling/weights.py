"""A model of registers: how much of them each value takes, and how much it frees."""

from functools import lru_cache
from math import prod

from samebytes.hints import Final, final
from samebytes.ir.signature import Signature
from samebytes.ir.types import element_size, is_workgroup_space, parse_memref, parse_tensor
from samebytes.passes.terms.graph import TermGraph
from samebytes.passes.terms.model import NO_STATE, Term
from samebytes.passes.terms.placement import place_of
from samebytes.spirv.dialect import storage_class

REGISTER: Final = 64  # The weight of 32 bits in each thread. Shares of it stay whole numbers.

_THREADS: Final = 128  # That a tensor is spread over.
_HEAVIEST: Final = 1024 * REGISTER
_SCALAR: Final = REGISTER // 4  # Conditions, and what all threads share, have their own registers.

# How long a result takes, in instructions.
SHARED_LATENCY: Final = 8
DEVICE_LATENCY: Final = 64

# What may be live so that reads of device memory overlap. Their wait costs more than a few waves.
DEVICE_BUDGET: Final = 160 * REGISTER

_IN_REGISTERS: Final = ("Function", "Private", "Input", "Output", "PushConstant")
_OF_ONE_THREAD: Final = ("Function", "Private", "Input", "Output")


@final
class Weights:
    """Each list goes by the numbers of terms.

    `freed[t]` is the weight that computing `t` lets go of, by area flow: each value is shared out
    equally among its uses, and a floating term passes on the lesser of its weight and its shares.
    For a use in another block, only such uses count, since the others do not keep it live so long.
    """

    def __init__(self, graph: TermGraph, layers: list[list[Term]]) -> None:
        self.of = [0] * len(graph.terms)
        self.freed = [0] * len(graph.terms)
        self._is_uniform = [False] * len(graph.terms)
        self._by_type: dict[str, int] = {}
        self._uses = [0] * len(graph.terms)
        self._far_uses = [0] * len(graph.terms)  # Those in other blocks.
        for terms in [graph.skeleton, *layers]:
            for term in terms:
                if term.place is not None:
                    for operand in term.operands:
                        self._uses[operand.number] += 1
                        if place_of(operand) is not term.place:
                            self._far_uses[operand.number] += 1
        for term in graph.leaves + graph.parameters:
            definer = term.value.definer
            if definer is None or not definer.signature.facts.declares:
                self.of[term.number] = self._of_type(term.value.type)
            else:
                self._is_uniform[term.number] = _is_uniform_variable(definer.signature)
        for layer in layers:
            for term in layer:
                if term.place is not None:
                    self._weigh(term)

    def _weigh(self, term: Term) -> None:
        heaviest, freed = 0, 0
        is_uniform = term.body is None and not term.value.type.startswith("tensor<")
        for operand in term.operands:
            is_uniform &= self._is_uniform[operand.number]
            weight = self.of[operand.number]
            heaviest = max(heaviest, weight)
            if operand.home.loop_depth >= term.home.loop_depth:  # Or the next trip needs it.
                if operand.floats:
                    weight = min(weight, self.freed[operand.number])
                uses = self._uses if place_of(operand) is term.place else self._far_uses
                freed += weight // uses[operand.number]
        self.freed[term.number] = freed
        op, weight = term.op, self._of_type(term.value.type)
        if op is not None:
            facts = op.signature.facts
            if len(op.results) > 1:
                weight = sum([self._of_type(each.type) for each in op.results])
            is_uniform &= facts.memory.uniform or not facts.effects.contextual
            if facts.constant or (term.operands and not heaviest and term.state == NO_STATE):
                weight = 0  # A back end folds it.
            elif facts.operands.spreads:
                weight = heaviest
            elif is_uniform and (term.state != NO_STATE or "f" not in term.value.type):
                weight = min(weight, max(_SCALAR, weight // 4))
        self._is_uniform[term.number] = is_uniform
        self.of[term.number] = weight

    def _of_type(self, type: str) -> int:
        weight = self._by_type.get(type)
        if weight is None:
            weight = self._by_type[type] = min(_weight_of(type), _HEAVIEST)
        return weight


def latency_of(term: Term) -> int:
    if term.state == NO_STATE or term.is_step or term.body is not None or not term.operands:
        return 1
    return _latency_at(term.operands[0].value.type)


def is_branch(term: Term) -> bool:
    return term.op is not None and term.op.signature.facts.control.regions == "branch"


def guarded_reads(graph: TermGraph, orders: list[list[Term]]) -> set[Term]:
    """The branches that give what they read from device memory, and hold no loop."""
    found: set[Term] = set()
    loops: set[Term] = set()
    for scope in reversed(graph.scopes):
        owner, order = scope.owner, orders[scope.number]
        if owner is None or owner.op is None:
            continue
        if not is_branch(owner) or not loops.isdisjoint(order):
            loops.add(owner)
        elif owner.op.results and any(t in found or latency_of(t) == DEVICE_LATENCY for t in order):
            found.add(owner)
    return found - loops


@lru_cache(1024)
def _latency_at(address: str) -> int:
    memref, storage = parse_memref(address), storage_class(address)
    if storage == "Workgroup" or (memref is not None and is_workgroup_space(memref.space)):
        return SHARED_LATENCY
    return 1 if storage in _IN_REGISTERS else DEVICE_LATENCY


def _is_uniform_variable(variable: Signature) -> bool:
    if storage_class(variable.result_types[0]) not in _OF_ONE_THREAD:
        return True
    return variable.attribute("BuiltIn") in ('"WorkgroupId"', '"NumWorkgroups"')


def _weight_of(type: str) -> int:
    if type in ("", "none", "i1"):
        return _SCALAR if type == "i1" else 0
    if (tensor := parse_tensor(type)) is not None:
        count = prod([each or _THREADS for each in tensor.extents])
        element = 2 * REGISTER if tensor.element.startswith("!") else _weight_of(tensor.element)
        return element * max(1, count // _THREADS)
    size = 4 if type == "index" else element_size(type.replace("xsi", "xi")) or 4
    return REGISTER * max(size, 2) // 4
