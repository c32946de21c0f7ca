"""The sharing problem of each entry point of a shader."""

from collections import Counter
from collections.abc import Callable
from math import lcm

from samebytes.analysis.shared_memory.liveness import Liveness
from samebytes.analysis.shared_memory.shader_sizes import Shape, Shapes
from samebytes.analysis.simt.kernels import Kernel
from samebytes.hints import Final, final
from samebytes.ir.core import Operation, Value
from samebytes.memory.sharing import Arena, LiveBuffer, choose_arenas
from samebytes.spirv.constants import Constants
from samebytes.spirv.dialect import ACCESS_CHAINS, items_of, type_parts
from samebytes.spirv.shader import Shader

_HAVE_WORKGROUPS = ('"GLCompute"', '"TaskEXT"', '"MeshEXT"', '"TaskNV"', '"MeshNV"', '"Kernel"')
_CAN_BE_LAID_OUT: Final = ("i8", "i16", "i32", "i64", "f16", "f32", "f64")

Variables = dict[Operation, list[Operation]]  # Those that each entry point uses.
# An entry point as an MLIR kernel with these buffers. That takes passes, so the caller brings it.
AsKernel = Callable[[Shader, Operation, dict[Operation, Shape | None]], Kernel | None]


@final
class _Uses:
    """What the whole shader does with its Workgroup variables."""

    def __init__(self, shader: Shader, used: Variables) -> None:
        shapes = Shapes(shader, Constants(shader, {}))
        self.users = Counter([variable for each in used.values() for variable in each])
        self.shapes = {variable: shapes.of(variable) for variable in self.users}
        ranks = {v.results[0]: len(shape.lengths) for v, shape in self.shapes.items() if shape}
        self.whole = _used_whole(shader, ranks)


@final
class ComputeEntryPoint:
    """An entry point that has workgroups. Its Workgroup `variables` go by their positions."""

    def __init__(
        self,
        shader: Shader,
        op: Operation,
        variables: list[Operation],
        uses: _Uses,
        as_kernel: AsKernel,
    ) -> None:
        self.shader = shader
        self.op = op
        self.name = items_of(op.signature)[1].strip('"')
        self.variables = variables
        self.shapes = [uses.shapes[variable] for variable in variables]
        is_shader = items_of(op.signature)[0] != '"Kernel"'  # OpenCL reaches them by any address.
        by_variable = dict(zip(variables, self.shapes, strict=True))
        kernel = as_kernel(shader, op, by_variable) if is_shader and variables else None
        self.liveness = Liveness(kernel) if kernel else None
        self._uses = uses

    def buffer(self, number: int, shape: Shape | None) -> LiveBuffer:
        """A variable, were it of this shape. One array holds one kind."""
        if shape is None or self.liveness is None:
            return LiveBuffer(str(number), 0, 1, apart=self._reason(number))
        return LiveBuffer(
            name=str(number),
            size=shape.size(),
            alignment=lcm(shape.element_size, self.liveness.uses.alignments[number]),
            live=self.liveness.phases(number),
            apart=self._reason(number),
            kind=shape.element + self.variables[number].signature.attributes,
        )

    def arenas(self, may_overlay: bool, steps: int) -> list[Arena]:
        """For the default lengths. With `may_overlay`, arrays of different types may overlap."""
        elements = [shape.element for shape in self.shapes if shape]
        if any("Block" in self.shader.spelled_out(each) for each in elements):
            return []  # It has an explicit layout, in which they all alias.
        buffers = [self.buffer(number, shape) for number, shape in enumerate(self.shapes)]
        return choose_arenas(buffers, steps, may_overlay and all(map(_is_plain, elements)))

    def _reason(self, number: int) -> str:
        variable = self.variables[number]
        if self.shapes[number] is None:
            return "it is untyped, empty, too large or of unknown size"
        if self.liveness is None:
            return "the control flow of its entry point cannot be followed"
        if variable.operands:
            return "it has an initializer"
        if self._uses.users[variable] > 1:
            return "another entry point uses it too"
        if variable.results[0] in self._uses.whole:
            return "it is loaded, stored or passed on as a whole"
        return "its address escapes" if number in self.liveness.uses.escapes else ""


def entry_points(
    shader: Shader, as_kernel: AsKernel, least_variables: int
) -> list[ComputeEntryPoint]:
    used = {op: shader.workgroup_variables(op) for op in shader.all("spv.EntryPoint")}
    chosen = [
        op
        for op, own in used.items()
        if len(own) >= least_variables and items_of(op.signature)[0] in _HAVE_WORKGROUPS
    ]
    if not chosen:
        return []
    uses = _Uses(shader, used)
    return [ComputeEntryPoint(shader, op, used[op], uses, as_kernel) for op in chosen]


def _is_plain(element: str) -> bool:
    parts = type_parts(element)
    scalar = parts[1] if parts[0] == "Vector" else element
    return scalar.removeprefix("s") in _CAN_BE_LAID_OUT


def _used_whole(shader: Shader, ranks: dict[Value, int]) -> set[Value]:
    """The variables with a use that is more than an access chain on its way to one element."""
    partial = {variable: (variable, rank) for variable, rank in ranks.items()}
    ops = [op for block in shader.code_blocks() for op in block.operations]
    for op in ops:  # A definition comes before its uses.
        if op.signature.name in ACCESS_CHAINS and op.operands[0] in partial:
            variable, rank = partial[op.operands[0]]
            if len(op.operands) - 1 < rank:
                partial[op.results[0]] = variable, rank - len(op.operands) + 1
    found = set()
    for op in ops + [each for each in shader.block.operations if each.signature.facts.declares]:
        name = op.signature.name
        is_access = name in ("spv.Load", "spv.Store") or name.startswith("spv.Atomic")
        for index, operand in enumerate(op.operands):
            if operand in partial:
                variable, rank = partial[operand]
                if index or not (name in ACCESS_CHAINS or (is_access and not rank)):
                    found.add(variable)
    return found
