"""Looking things up in an `spv.module`."""

from samebytes.errors import InputError
from samebytes.hints import final
from samebytes.ir import walk
from samebytes.ir.attributes import number_in
from samebytes.ir.core import Block, Module, Operation, Value
from samebytes.ir.signature import Signatures
from samebytes.spirv.dialect import ID_TYPE, items_of, listed, shader_of


@final
class Shader:
    def __init__(self, op: Operation, signatures: Signatures) -> None:
        self.signatures = signatures
        self.block = op.regions[0].blocks[0]
        self.version = (op.signature.attribute("version") or "").strip('"')
        self._by_name: dict[str, list[Operation]] = {}
        for each in self.block.operations:
            self._by_name.setdefault(each.signature.name, []).append(each)
        self._functions = {f"@{_text(each, 'sym_name')}": each for each in self.all("spv.Function")}
        variables = self.all("spv.Variable") + self.all("spv.UntypedVariableKHR")
        self.shared = [each for each in variables if is_shared(each)]
        self._places = {each.results[0]: place for place, each in enumerate(self.shared)}
        self._modes: dict[Value, list[Operation]] = {}
        for mode in self.all("spv.ExecutionMode") + self.all("spv.ExecutionModeId"):
            for function in mode.operands[:1]:
                self._modes.setdefault(function, []).append(mode)
        composites = self.all("spv.ConstantComposite") + self.all("spv.SpecConstantComposite")
        self._sizes = [
            op for op in composites if op.signature.attribute("BuiltIn") == '"WorkgroupSize"'
        ]
        self.definitions = {
            _text(each, "id"): each for each in self.all("spv.define") + self.all("spv.mention")
        }

    def all(self, name: str) -> list[Operation]:
        return self._by_name.get(name, [])

    def function(self, reference: Value) -> Operation | None:
        return self._functions.get(
            _text(reference.definer, "function") if reference.definer else ""
        )

    def code_blocks(self) -> list[Block]:
        return [block for each in self.all("spv.Function") for block in walk.all_blocks(each)]

    def spelled_out(self, type: str) -> str:
        return _text(self.definitions[type], "type") if type in self.definitions else type

    def require_explicit_layout(self, file: str) -> None:
        if self.version < "1.4":
            message = f"an explicit layout needs SPIR-V 1.4, and this is {self.version}"
            raise InputError(f"{message}; compile it for spirv1.4 or vulkan1.2", file)

    def workgroup_variables(self, entry_point: Operation) -> list[Operation]:
        """Those that it, or a function that it calls or passes on, mentions."""
        functions, used = [self.function(entry_point.operands[0])], dict[Value, None]()
        for function in functions:  # Grows as it is read.
            for block in walk.all_blocks(function) if function and self.shared else []:
                for op in block.operations:
                    for value in op.operands:
                        if (value.type == ID_TYPE or value in self._places) and value not in used:
                            used[value] = None
                            functions += [self.function(value)] if value.type == ID_TYPE else []
        return [
            self.shared[n] for n in sorted([self._places[v] for v in used if v in self._places])
        ]

    def workgroup_size(self, entry_point: Operation) -> list[int] | None:
        """None if a specialization constant has a say in it."""
        if self._sizes:
            return _sizes([constant_in(each) for each in self._sizes[0].operands])
        for op in self._modes.get(entry_point.operands[0], []):
            mode, *literals = items_of(op.signature)
            if mode == '"LocalSize"':
                return _sizes([number_in(each) for each in literals])
            if mode == '"LocalSizeId"':
                return _sizes([constant_in(each) for each in op.operands[1:]])
        return None


def hold_numbers(module: Module) -> None:
    """MLIR numbers `distinct` attributes anew as it prints, but not those inside our types. So if
    any stands alone, the text begins by listing them all in order."""
    shader = shader_of(module)
    mentions = Shader(shader, module.signatures).all("spv.mention") if shader else []
    if shader is not None and mentions:
        last = max([int(_text(op, "id")[len("distinct[") : -len("]<>")]) for op in mentions])
        numbers = listed([f"distinct[{number}]<>" for number in range(last + 1)])
        shader.signature = module.signatures.with_attribute(shader.signature, "numbers", numbers)


def is_shared(variable: Operation) -> bool:
    return items_of(variable.signature) == ['"Workgroup"']


def constant_in(value: Value) -> int | None:
    definer = value.definer
    if definer is None or definer.signature.name != "spv.Constant":
        return None
    return number_in(definer.signature.attribute("value"))


def _sizes(stated: list[int | None]) -> list[int] | None:
    sizes = [each for each in stated if each]
    return sizes if len(sizes) == 3 else None


def _text(op: Operation, key: str) -> str:
    return (op.signature.attribute(key) or "").strip('"')
