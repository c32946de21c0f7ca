"""What differs between MLIR and SPIR-V. An object holds how one file was spelled."""

from abc import ABC, abstractmethod
from functools import partial

from samebytes.errors import InputError
from samebytes.hints import TYPE_CHECKING
from samebytes.ir import atomics
from samebytes.ir.cloning import clone_module
from samebytes.ir.core import Module
from samebytes.ir.facts import FactBook
from samebytes.ir.large_constants import Piece
from samebytes.mlir.debug import strip_debug_information
from samebytes.mlir.text import ReadGeneric, read_mlir
from samebytes.mlir.writer import write_abbreviated, write_generic

if TYPE_CHECKING:
    from samebytes.mlir.bridge import Bridge


class Format(ABC):
    author: atomics.Author = None  # The MLIR whose numbers its enums have.

    @abstractmethod
    def text(self, module: Module, generic: bool) -> list[Piece]: ...

    @abstractmethod
    def binary(self, module: Module) -> bytes: ...

    @abstractmethod
    def bytecode(self, module: Module) -> bytes: ...

    @abstractmethod
    def stripped(self, module: Module) -> Module:
        """Without debug information. `module` may be changed."""

    @abstractmethod
    def hashed(self, module: Module) -> list[bytes]:
        """What a hash is taken of."""

    @abstractmethod
    def described(self, module: Module) -> Module:
        """Without debug information but for names and locations. `module` may be changed."""

    def as_shown(self, module: Module) -> Module:
        """The ops that a reader of the output would find."""
        return module


class Mlir(Format):
    def __init__(self, tool: str | None, locations: bool) -> None:
        self._tool = tool
        self._locations = locations
        self._bridge: Bridge | None = None  # Unless it came in generic form.

    def read(self, data: bytes, name: str, first_line: int, read: ReadGeneric) -> Module:
        module, bridge = read_mlir(data, name, first_line, read, self._tool, self._locations)
        self._bridge = bridge
        if self._tool and bridge is None:
            from samebytes.mlir.tool import Tool

            bridge = Tool(self._tool)
        # A bridge numbers the enums of custom syntax, but passes on those that are numbers.
        if bridge is not None and (self._tool or not atomics.states_numbered_kinds(data)):
            self.author = partial(bridge.probe, name=name)
        self.author = atomics.bytecode_version(data) or self.author
        return module

    def text(self, module: Module, generic: bool) -> list[Piece]:
        if generic or self._bridge is None:
            return write_generic(module, self._locations)
        from samebytes.mlir.custom_syntax import write_custom

        return [write_custom(module, self._bridge, self._locations)]

    def binary(self, module: Module) -> bytes:
        message = "only an spv.module can be written as SPIR-V; 'samebytes compile' makes one"
        raise InputError(message, module.source.name)

    def bytecode(self, module: Module) -> bytes:
        from samebytes.mlir.custom_syntax import write_bytecode

        return write_bytecode(clone_module(module), self._tool, self._locations)

    def stripped(self, module: Module) -> Module:
        strip_debug_information(module)
        return module

    def described(self, module: Module) -> Module:
        strip_debug_information(module)
        module.is_stripped = False
        return module

    def hashed(self, module: Module) -> list[bytes]:
        text = write_abbreviated(module)
        if atomics.has_former_atomics(module.signatures.all, self.author):
            return [b"atomic kinds of MLIR 21\n", *text]
        return text


class Spirv(Format):
    """Text goes through the binary, so it has one spelling and always converts."""

    def __init__(self, keeps_debug: bool) -> None:
        self._keeps_debug = keeps_debug

    def read(self, data: bytes, name: str, facts: FactBook) -> Module:
        from samebytes.spirv.decode.module import decode

        return decode(data, name, facts, self._keeps_debug)

    def text(self, module: Module, generic: bool) -> list[Piece]:
        from samebytes.spirv.shader import hold_numbers

        hold_numbers(written := Spirv(keeps_debug=True).as_written(module))
        return write_generic(written, locations=True)

    def binary(self, module: Module) -> bytes:
        from samebytes.spirv.encode.module import encode

        return encode(module)

    def bytecode(self, module: Module) -> bytes:
        raise InputError("SPIR-V is written as .spv or .mlir, not as bytecode", module.source.name)

    def stripped(self, module: Module) -> Module:
        had_debug, self._keeps_debug = self._keeps_debug, False
        return self.as_written(module) if had_debug else module

    def hashed(self, module: Module) -> list[bytes]:
        return [self.binary(module)]

    def described(self, module: Module) -> Module:
        from samebytes.spirv.debug import keep_only_locations

        keep_only_locations(module)
        return module

    def as_shown(self, module: Module) -> Module:
        return self.described(Spirv(keeps_debug=True).as_written(module))

    def as_written(self, module: Module) -> Module:
        binary, name = self.binary(module), module.source.name
        try:
            return self.read(binary, name, module.signatures.facts)
        except InputError as error:
            raise InputError(f"as a binary this is not valid: {error.message}", name) from None
