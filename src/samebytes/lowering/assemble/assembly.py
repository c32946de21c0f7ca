"""The `spv.module` around the kernels: its declarations, and the capabilities that they need."""

from collections.abc import Sequence
from typing import Final, final

from samebytes.ir import syntax, walk
from samebytes.ir.building import holding, new_op
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.signature import Signature
from samebytes.ir.types import element
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target import features
from samebytes.lowering.target.interface import Interface
from samebytes.lowering.target.value_types import FLOAT_WIDTHS, INT, width
from samebytes.lowering.target.vulkan import MATRICES, TYPE_FEATURES
from samebytes.spirv import spv_ops, spv_types
from samebytes.spirv.dialect import ID_TYPE, storage_class
from samebytes.spirv.spv_ops import DEBUG_PRINT, PROMISED_FMA, SUBGROUP_BUILT_INS
from samebytes.spirv.spv_types import FUNCTION, INPUT, NATIVE_BFLOAT, PUSH_CONSTANT, STORAGE_BUFFER

# What a narrow type needs in each storage class, beside the capability for the type itself.
_STORAGE: Final = {
    (STORAGE_BUFFER, 8): "StorageBuffer8BitAccess",
    (STORAGE_BUFFER, 16): "StorageBuffer16BitAccess",
    (PUSH_CONSTANT, 8): "StoragePushConstant8",
    (PUSH_CONSTANT, 16): "StoragePushConstant16",
}


def float_widths(ops: list[Operation]) -> list[int]:
    """Those that the instructions among `ops` take or give."""
    signatures = {op.signature: None for op in ops if op.signature.name.startswith("spv.")}
    types = {type: None for each in signatures for type in each.operand_types + each.result_types}
    scalars = {scalar for type in types for scalar in spv_types.scalars_in(type)}
    return [bits for name, bits in FLOAT_WIDTHS.items() if name in scalars]


def _group_capability(signature: Signature) -> str:
    operation = spv_ops.group_operation(signature)
    if operation == "ClusteredReduce":
        return "GroupNonUniformClustered"
    if operation == "Reduce":
        return "GroupNonUniformArithmetic"
    return signature.name.removeprefix("spv.").removesuffix("Elect").removesuffix("Xor")


@final
class Assembly:
    def __init__(self, module: Module, context: Context) -> None:
        self.module = module
        self.signatures = module.signatures
        self.context = context
        self.vulkan = context.vulkan
        self.capabilities = {"Shader": None}
        # Cooperative matrices need it.
        self.has_vulkan_model = MATRICES in self.vulkan.features and any(
            spv_types.is_matrix(type)
            for op in walk.all_ops(module.root)
            for type in op.signature.result_types
        )
        if self.has_vulkan_model:
            self.capabilities |= {"CooperativeMatrixKHR": None, "VulkanMemoryModel": None}
        self.features: list[str] = []  # Those that no capability stands for.
        if self.has_vulkan_model and self.vulkan.spirv < "1.6":  # Which implies it.
            self.features.append(features.FULL_SUBGROUPS)
        self.extensions: list[str] = []  # Likewise.
        self._declarations: list[Operation] = []
        self._functions: list[Operation] = []
        self._entry_points: list[Operation] = []
        self._constants: dict[object, Value] = {}
        self._noted: set[Signature] = set()

    def make(
        self, name: str, properties: str, operands: list[Value], *types: str, decorations: str = ""
    ) -> Operation:
        op = new_op(self.signatures, name, properties, operands, types, decorations)
        self.note(op.signature)
        return op

    def note(self, signature: Signature) -> None:
        """Add the capabilities that an op with this signature needs."""
        if signature in self._noted:
            return
        self._noted.add(signature)
        if not signature.name.startswith("spv."):
            return
        self._note_types(signature.result_types)
        if signature.name == DEBUG_PRINT:
            self.extensions.append("SPV_KHR_non_semantic_info")
        if spv_ops.is_group_op(signature.name):
            self.capabilities[_group_capability(signature)] = None
            type = signature.result_types[0]
            if width(type) not in (1, 32) and element(type) != "f64":
                self.features.append(features.EXTENDED_SUBGROUP_TYPES)
        if signature.name == PROMISED_FMA:
            self.capabilities["FMAKHR"] = None
            self.features.append(f"shaderFmaFloat{width(signature.result_types[0])}")
        if signature.name == "spv.SRem":
            self.features.append(features.MAINTENANCE_8)
        is_subgroup_variable = spv_ops.built_in_of(signature) in SUBGROUP_BUILT_INS
        if is_subgroup_variable or spv_ops.is_group_op(signature.name):
            self.capabilities["GroupNonUniform"] = None

    def spirv_extensions(self) -> list[str]:
        return features.spirv_extensions([*self.capabilities, *self.extensions], self.vulkan)

    def _note_types(self, types: Sequence[str]) -> None:
        scalars = [scalar for type in types for scalar in spv_types.scalars_in(type)]
        if NATIVE_BFLOAT in scalars:
            self.capabilities["BFloat16TypeKHR"] = None
        for scalar in scalars:
            if scalar in TYPE_FEATURES:
                self.capabilities[TYPE_FEATURES[scalar].capitalize()] = None

    def declare(self, signature: Signature, operands: list[Value]) -> Value:
        key: object = (signature, *operands)
        if key not in self._constants:
            self._declarations.append(Operation(signature, operands))
            self._constants[key] = self._declarations[-1].results[0]
        return self._constants[key]

    def integer(self, number: int) -> Value:
        return self.declare(
            self.signatures.get("spv.Constant", spv_ops.constant(number), "", (), (INT,)), []
        )

    def variable(
        self, storage: str, type: str, decorations: dict[str, str], contents: Sequence[Value] = ()
    ) -> Value:
        text = syntax.dictionary(decorations) if decorations else ""
        pointer = spv_types.pointer(storage, type)
        literals = spv_ops.literals(storage)
        variable = self.make("spv.Variable", literals, list(contents), pointer, decorations=text)
        self._declarations.append(variable)
        return variable.results[0]

    def block_type(self, members: list[tuple[str, int]], storage: str) -> str:
        """Each member is a type and its offset."""
        name = spv_types.defined_struct(len(self._declarations))
        definition = spv_ops.block_definition(name, members)
        self._declarations.append(self.make("spv.define", definition, []))
        types = [type for type, _ in members]
        self._note_types(types)
        for scalar in [scalar for type in types for scalar in spv_types.scalars_in(type)]:
            bits = 16 if scalar == NATIVE_BFLOAT else width(scalar)
            if (storage, bits) in _STORAGE:
                self.capabilities[_STORAGE[storage, bits]] = None
        return name

    def add_entry_point(
        self,
        function: Operation,
        interface: Interface,
        variables: list[Value],
        controls: set[tuple[str, int]],
    ) -> None:
        """Each of `controls` is an execution mode for floats, and their width."""
        symbol = f"function{len(self._functions)}"
        function.signature = self.signatures.with_attribute(
            function.signature, "sym_name", f'"{symbol}"'
        )
        self._functions.append(function)
        reference = self.make("spv.reference", spv_ops.reference_to_function(symbol), [], ID_TYPE)
        self._entry_points.append(reference)
        used = [each for each in variables if self._is_listed(storage_class(each.type))]
        entry = reference.results
        self._state("spv.EntryPoint", entry + used, "GLCompute", interface.name)
        self._state("spv.ExecutionMode", entry, "LocalSize", *interface.workgroup_size)
        for control, bits in sorted(controls):
            self.capabilities[control] = None
            self.features.append(f"shader{control}Float{bits}")
            self._state("spv.ExecutionMode", entry, control, bits)

    def _is_listed(self, storage: str) -> bool:
        """Whether an entry point names the variables of that class that it uses."""
        return storage == INPUT if self.vulkan.spirv < "1.4" else storage != FUNCTION

    def finish(self) -> None:
        """Make the shader all that the module holds."""
        for name in self.capabilities:
            self._state("spv.Capability", [], name)
        for name in self.spirv_extensions():
            self._state("spv.Extension", [], name)
        self._state(
            "spv.MemoryModel", [], "Logical", "Vulkan" if self.has_vulkan_model else "GLSL450"
        )
        shader = self.make("spv.module", spv_ops.module(self.vulkan.spirv), [])
        body = self._declarations + self._functions + self._entry_points
        self.module.root.regions[0].blocks[0].operations = [holding(shader, body)]

    def _state(self, name: str, operands: list[Value], *literals: str | int) -> None:
        self._entry_points.append(self.make(name, spv_ops.literals(*literals), operands))
