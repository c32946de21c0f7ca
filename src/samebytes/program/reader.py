"""From a file to a program, in whichever format it has."""

import os
from collections.abc import Iterable
from functools import partial

from samebytes import files
from samebytes.errors import InputError
from samebytes.hints import TypeAlias
from samebytes.ir.facts import FactBook
from samebytes.mlir.text import ReadGeneric, read_with
from samebytes.passes.normal_form import Arrangement
from samebytes.program.formats import Mlir, Spirv
from samebytes.program.program import Program, collector_paused
from samebytes.program.streaming import read_finishing
from samebytes.spirv.dialect import is_binary, shader_of

# A `str` is the text of a program, `bytes` are the contents of a file, and a path is a file.
Input: TypeAlias = str | bytes | os.PathLike[str]

_PROGRAM_FILES = (".mlir", ".mlirbc", ".spv", ".ttir", ".ttgir", ".csv")
_SHADER_SOURCES = (".comp", ".vert", ".frag", ".glsl", ".hlsl", ".slang", ".wgsl")


class Reader:
    """Reads programs.

    `mlir_opt` is the tool for custom syntax and bytecode, in place of the built-in MLIR.
    `facts` are TOML files that describe the user's own ops. With `locations`, MLIR programs print
    their `loc(...)`. With `strip_debug`, programs lose their names, lines and debug information.
    """

    def __init__(
        self,
        *,
        mlir_opt: str | None = None,
        facts: Iterable[str | os.PathLike[str]] = (),
        locations: bool = False,
        strip_debug: bool = False,
    ) -> None:
        self._mlir_opt = mlir_opt
        self._locations = locations and not strip_debug
        self._strip_debug = strip_debug
        self._facts = FactBook()
        if paths := [os.fspath(path) for path in facts]:
            from samebytes.ir.user_facts import read_facts

            self._facts = read_facts(paths)

    def read(self, source: Input, name: str = "", first_line: int = 1) -> Program:
        """Raises `InputError`, which cites `name` and counts lines from `first_line`."""
        return self._read(source, name, first_line, partial(read_with, self._facts))

    def normal_form(self, source: Input, name: str, first_line: int, any_order: bool) -> Program:
        """As `read` and then `normalize`, but faster. The program can only be written."""
        program = self._read(source, name, first_line, self._finishing(any_order, schedule=True))
        program.run("normalize", any_order=any_order)
        return program

    def fingerprint(self, source: Input, name: str, any_order: bool) -> str:
        """As `read` and then `Program.fingerprint`, but faster if it strips debug information."""
        is_quick = self._strip_debug
        read = self._finishing(any_order, False) if is_quick else partial(read_with, self._facts)
        return self._read(source, name, 1, read).consume_for_fingerprint(any_order)

    def _finishing(self, any_order: bool, schedule: bool) -> ReadGeneric:
        if self._locations:
            return partial(read_with, self._facts)
        arrangement = Arrangement(any_order, schedule, verifies=False)
        return partial(read_finishing, self._facts, arrangement, self._strip_debug)

    @collector_paused()
    def _read(self, source: Input, name: str, first_line: int, read: ReadGeneric) -> Program:
        data, name = contents_of(source, name)
        mlir, spirv = Mlir(self._mlir_opt, self._locations), Spirv(not self._strip_debug)
        if is_binary(data, name):
            return Program(spirv.read(data, name, self._facts), spirv)
        try:
            module = mlir.read(data, name, first_line, read)
        except InputError:
            if name.endswith(_SHADER_SOURCES):
                raise InputError("compile a shader's source to SPIR-V first", name) from None
            raise
        if shader_of(module) is not None:
            return Program(spirv.as_written(module), spirv)
        return Program(mlir.stripped(module) if self._strip_debug else module, mlir)


def contents_of(source: Input, name: str) -> tuple[bytes, str]:
    """Its bytes, and the name that messages cite."""
    if isinstance(source, str):
        if source.endswith(_PROGRAM_FILES) and "\n" not in source and "//" not in source:
            raise InputError(f"a str is a program's text; for a file, pass Path({source!r})")
        return source.encode(errors="surrogatepass"), name or "<string>"
    if isinstance(source, bytes):
        return source, name or "<string>"
    return files.read_bytes(os.fspath(source)), name or files.display_name(os.fspath(source))
