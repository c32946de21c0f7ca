"""The `spv.module` around the kernels: its declarations, and the capabilities that they need."""

import re
from collections.abc import Sequence
from typing import Final, final

from samebytes.ir import syntax, walk
from samebytes.ir.building import holding, new_op
from samebytes.ir.core import Module, Operation, Value
from samebytes.ir.signature import Signature
from samebytes.lowering.rules.fma import PROMISED
from samebytes.lowering.survey.context import Context
from samebytes.lowering.target import features
from samebytes.lowering.target.interface import Interface
from samebytes.lowering.target.value_types import FLOAT_WIDTHS, INT, MATRIX, NATIVE_BFLOAT, width
from samebytes.lowering.target.vulkan import MATRICES, TYPE_FEATURES
from samebytes.spirv.dialect import ID_TYPE, listed, with_literals

PRESERVING: Final = "SignedZeroInfNanPreserve"
ROUNDING: Final = "RoundingModeRTE"

_SCALAR: Final = re.compile(r"(?:\b|(?<=x))[if](?:8|16|32|64)\b")

# What a narrow type needs in each storage class, beside the capability for the type itself.
_STORAGE: Final = {
    ("StorageBuffer", "8"): "StorageBuffer8BitAccess",
    ("StorageBuffer", "16"): "StorageBuffer16BitAccess",
    ("PushConstant", "8"): "StoragePushConstant8",
    ("PushConstant", "16"): "StoragePushConstant16",
}


def float_widths(ops: list[Operation]) -> list[int]:
    """Those that the instructions among `ops` take or give."""
    signatures = {op.signature: None for op in ops if op.signature.name.startswith("spv.")}
    types = [type for each in signatures for type in each.operand_types + each.result_types]
    scalars = set(_SCALAR.findall(" ".join(types)))
    return [bits for name, bits in FLOAT_WIDTHS.items() if name in scalars]


def _group_capability(signature: Signature) -> str:
    name = signature.name.removeprefix("spv.")
    if "Clustered" in signature.properties:
        return "GroupNonUniformClustered"
    if "Reduce" in signature.properties:
        return "GroupNonUniformArithmetic"
    return name.removesuffix("Elect").removesuffix("Xor")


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
            type.startswith(MATRIX)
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
        self._note_types(" ".join(signature.result_types))
        if "DebugPrintf" in signature.name:
            self.extensions.append("SPV_KHR_non_semantic_info")
        if signature.name.startswith("spv.GroupNonUniform"):
            self.capabilities[_group_capability(signature)] = None
            type = signature.result_types[0]
            if width(type) not in (1, 32) and "f64" not in type:
                self.features.append(features.EXTENDED_SUBGROUP_TYPES)
        if signature.name == PROMISED:
            self.capabilities["FMAKHR"] = None
            self.features.append(f"shaderFmaFloat{width(signature.result_types[0])}")
        if signature.name == "spv.SRem":
            self.features.append(features.MAINTENANCE_8)
        if "Subgroup" in signature.attributes or signature.name.startswith("spv.GroupNonUniform"):
            self.capabilities["GroupNonUniform"] = None

    def spirv_extensions(self) -> list[str]:
        return features.spirv_extensions([*self.capabilities, *self.extensions], self.vulkan)

    def _note_types(self, text: str) -> None:
        if NATIVE_BFLOAT in text:
            self.capabilities["BFloat16TypeKHR"] = None
        for scalar in _SCALAR.findall(text):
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
            self.signatures.get("spv.Constant", f"{{value = {number}}}", "", (), (INT,)), []
        )

    def variable(
        self, storage: str, type: str, decorations: dict[str, str], contents: Sequence[Value] = ()
    ) -> Value:
        text = syntax.dictionary(decorations) if decorations else ""
        pointer = f"!spv.Pointer<{storage}, {type}>"
        literals = with_literals([f'"{storage}"'])
        variable = self.make("spv.Variable", literals, list(contents), pointer, decorations=text)
        self._declarations.append(variable)
        return variable.results[0]

    def block_type(self, members: list[tuple[str, int]], storage: str) -> str:
        """Each member is a type and its offset."""
        name = f"!spv.Struct<distinct[{len(self._declarations)}]>"
        types = ", ".join([type for type, _ in members])
        offsets = listed([f"{{Offset = {offset}}}" for _, offset in members])
        properties = f"{{id = {name}, members = {offsets}, type = !spv.Struct<{types}, {{Block}}>}}"
        self._declarations.append(self.make("spv.define", properties, []))
        self._note_types(types)
        for scalar in _SCALAR.findall(types.replace(NATIVE_BFLOAT, "f16")):
            if (storage, scalar[1:]) in _STORAGE:
                self.capabilities[_STORAGE[storage, scalar[1:]]] = None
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
        reference = self.make("spv.reference", f"{{function = @{symbol}}}", [], ID_TYPE)
        self._entry_points.append(reference)
        listed_class = "!spv.Pointer<Input," if self.vulkan.spirv < "1.4" else "!spv.Pointer<"
        used = [
            v for v in variables if v.type.startswith(listed_class) and "<Function," not in v.type
        ]
        name = syntax.quoted(interface.name)
        self._state("spv.EntryPoint", ['"GLCompute"', name], reference.results + used)
        modes = [['"LocalSize"', *[str(size) for size in interface.workgroup_size]]]
        for control, bits in sorted(controls):
            self.capabilities[control] = None
            self.features.append(f"shader{control}Float{bits}")
            modes.append([f'"{control}"', str(bits)])
        for mode in modes:
            self._state("spv.ExecutionMode", mode, reference.results)

    def finish(self) -> None:
        """Make the shader all that the module holds."""
        for name in self.capabilities:
            self._state("spv.Capability", [f'"{name}"'], [])
        for name in self.spirv_extensions():
            self._state("spv.Extension", [f'"{name}"'], [])
        self._state(
            "spv.MemoryModel",
            ['"Logical"', '"Vulkan"' if self.has_vulkan_model else '"GLSL450"'],
            [],
        )
        shader = self.make("spv.module", f'{{version = "{self.vulkan.spirv}"}}', [])
        body = self._declarations + self._functions + self._entry_points
        self.module.root.regions[0].blocks[0].operations = [holding(shader, body)]

    def _state(self, name: str, literals: list[str], operands: list[Value]) -> None:
        self._entry_points.append(self.make(name, with_literals(literals), operands))
