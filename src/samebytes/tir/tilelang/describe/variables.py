"""What the variables and loads of a kernel's terms stand for."""

from functools import reduce
from itertools import count
from typing import Any

from samebytes.races.kernels import Assign, Fetch, Input, Origin, Step
from samebytes.races.terms import LOAD, THREAD, UNKNOWN, VARIABLE, ZERO, Term, apply, variable
from samebytes.tir.tilelang.read import intrinsics
from samebytes.tir.tilelang.read.expressions import term_of
from samebytes.tir.tilelang.read.kernel import TirKernel
from samebytes.tir.tilelang.read.nodes import constant_of, key_of, name_of, nodes_in, operands_of
from samebytes.tir.tilelang.read.versions import tir

_LARGEST_LOCAL = 16


class Variables:
    """Each element of a small array of integers that a thread owns is a local. A method that takes
    `steps` adds to them what must be assigned first."""

    def __init__(self, kernel: TirKernel) -> None:
        self.inputs: dict[int, Input] = {}
        self._kernel = kernel
        self._keys = count(1)  # No address is so low.
        self._meanings: dict[int, Term] = kernel.indices_of(variable(THREAD))
        self._elements: dict[int, list[int]] = {}
        self._tables: dict[tuple[int, str], int] = {}
        self._locals: set[int] = set()
        for each in kernel.function.params:
            if (tensor := kernel.tensors.get(key_of(each))) is not None:
                self._add_input(each, each.name, tensor.dtype, is_tensor=True)
            elif each.dtype != "handle":
                self._add_input(each, each.name, each.dtype)
        for tag, (index, _) in kernel.extents.items():
            if tag.startswith("blockIdx"):
                self._add_input(index, tag, index.dtype)

    def _add_input(self, node: Any, name: str, dtype: Any, is_tensor: bool = False) -> None:
        self.inputs[key_of(node)] = _input(name, dtype, is_tensor)
        if not is_tensor:
            self._meanings[key_of(node)] = _as_its_type(variable(key_of(node)), dtype)

    def assumptions(self, written: Any) -> list[Term]:
        """The module as it was `written` says which arguments are the sizes of tensors."""
        facts = [self.resolve(each) for each in self._kernel.assumptions]
        functions = written.functions.values() if written else []
        tensors = [each for function in functions for each in function.buffer_map.values()]
        sizes = {size.name for each in tensors for size in each.shape if isinstance(size, tir.Var)}
        facts += [
            apply("ge", variable(k), 0) for k, each in self.inputs.items() if each.name in sizes
        ]
        for tag, (index, extent) in self._kernel.extents.items():
            if tag.startswith("blockIdx"):
                at = term_of(index)
                facts += [apply("ge", at, 0), apply("lt", at, self.resolve(term_of(extent)))]
        parts = [part for each in facts for part in each.conjuncts()]
        return [each for each in parts if each.variables and each.variables <= self.inputs.keys()]

    def new_key(self) -> int:
        return next(self._keys)

    def any_number(self, steps: list[Step], origin: Origin) -> Term:
        """One that all threads agree on."""
        return self._new_local(Fetch(origin, self.new_key(), ZERO), steps)

    def _new_local(self, step: Assign, steps: list[Step]) -> Term:
        self._locals.add(step.key)
        steps.append(step)
        return variable(step.key)

    def _fetch(self, view: Any, index: Term, steps: list[Step], origin: Origin) -> Term:
        if (name := (key_of(view.data), str(view.dtype))) not in self._tables:
            self._tables[name] = self.new_key()
            self.inputs[self._tables[name]] = _input(view.name, view.dtype, is_tensor=True)
        step = Fetch(
            origin, self.new_key(), index, self._kernel.shared[name[0]], self._tables[name]
        )
        return _as_its_type(self._new_local(step, steps), view.dtype)

    def define(self, node: Any, value: Term) -> None:
        self._meanings[key_of(node)] = value

    def frozen(self, value: Term, steps: list[Step], origin: Origin) -> Term:
        """It stays what it is now, whatever is assigned later."""
        is_steady = self._locals.isdisjoint(value.variables)
        return value if is_steady else self._new_local(Assign(origin, self.new_key(), value), steps)

    def resolve(self, term: Term, steps: list[Step] | None = None, origin: Any = None) -> Term:
        if not term.variables:
            return term
        if term.op == VARIABLE:
            return self._meanings.get(term.datum, UNKNOWN)
        parts = [self.resolve(each, steps, origin) for each in term.parts]
        if term.op != LOAD:
            return term.with_parts(parts)
        if (buffer := self._kernel.tensors.get(term.datum)) is None or not parts[0].is_known:
            return UNKNOWN
        if term.datum in self.inputs and self._kernel.divergence.is_constant(buffer):
            return _as_its_type(term.with_parts(parts), buffer.dtype)
        if keys := self._elements_of(buffer):
            return reduce(
                lambda rest, at: apply(
                    "if_then_else", apply("eq", parts[0], at), variable(keys[at]), rest
                ),
                range(1, len(keys)),
                variable(keys[0]),
            )
        if steps is not None and term.datum in self._kernel.shared:
            return self._fetch(buffer, parts[0], steps, origin)
        return UNKNOWN

    def store(self, node: Any, steps: list[Step], origin: Origin) -> None:
        if not (keys := self._elements_of(node.buffer)):
            return
        lanes = range(node.indices[0].dtype.lanes)
        pairs = [(term_of(node.indices[0], lane), term_of(node.value, lane)) for lane in lanes]
        for index, value in [[self.resolve(t, steps, origin) for t in pair] for pair in pairs]:
            value = value if node.buffer.dtype.lanes == 1 else UNKNOWN
            for at, key in enumerate(keys):
                is_it = apply("eq", index, at)
                if is_it.number != 0:
                    steps.append(
                        Assign(origin, key, apply("if_then_else", is_it, value, variable(key)))
                    )

    def _elements_of(self, buffer: Any) -> list[int]:
        if (key := key_of(buffer.data)) not in self._elements:
            size = constant_of(buffer.shape[0]) or 0 if len(buffer.shape) == 1 else 0
            is_followed = _is_integer(buffer.dtype) and self._kernel.divergence.is_own(buffer)
            count = size if is_followed and size <= _LARGEST_LOCAL else 0
            self._elements[key] = [self.new_key() for _ in range(count)]
            self._locals.update(self._elements[key])
        return self._elements[key]

    def is_of_data(self, term: Term) -> bool:
        """Whether something that is loaded from shared or global memory goes into it."""
        kernel, pending = self._kernel, sorted(term.variables)
        for key in pending:  # Grows as it is read.
            if key in kernel.tensors and not kernel.tensors[key].scope().startswith("local"):
                return True
            setters = (
                [kernel.definitions[key]]
                if key in kernel.definitions
                else kernel.stores.get(key, [])
            )
            for value in [each.node.value for each in setters]:
                loads = [each.buffer.data for each in nodes_in(tir.Evaluate(value), "BufferLoad")]
                keys = map(key_of, [*loads, *tir.analysis.undefined_vars(value)])
                pending += [each for each in dict.fromkeys(keys) if each not in pending]
        return False

    def deciders(self, node: Any) -> list[Term]:
        """Two threads that agree on all these get the same from the expression `node`."""
        if isinstance(node, tir.StringImm):
            return []
        if isinstance(node, tir.BufferLoad) and not node.buffer.scope().startswith("local"):
            return [self.resolve(term_of(each)) for each in node.indices]
        if isinstance(node, tir.Var):
            definition = self._kernel.definitions.get(key_of(node))
            if definition and (definition.accesses or not self.resolve(term_of(node)).is_known):
                return self.deciders(definition.node.value)
            if node.dtype == "handle":
                return []
        whole = self.resolve(term_of(node))
        is_plain = whole.is_known and not any(each.op == LOAD for each in whole.subterms())
        if is_plain or isinstance(node, tir.BufferLoad | tir.Var):
            return [whole]
        if isinstance(node, tir.Call) and not intrinsics.is_function_of_arguments(
            name_of(node), node
        ):
            return [UNKNOWN]
        return [term for each in operands_of(node) for term in self.deciders(each)]


def _input(name: str, dtype: Any, is_tensor: bool) -> Input:
    bits = 1 if str(dtype) == "bool" else dtype.bits
    lowest = 0 if str(dtype).startswith(("uint", "bool")) else -(1 << bits - 1)
    return Input(name, lowest, lowest + (1 << bits) - 1, is_tensor)


def _is_integer(dtype: Any) -> bool:
    return str(dtype).startswith(("int", "uint", "bool"))


def _as_its_type(term: Term, dtype: Any) -> Term:
    return term if _is_integer(dtype) else apply("to_float", term)
