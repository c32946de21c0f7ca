"""Write `src/samebytes/ir/tables/*.py` from MLIR's op definitions, SPIR-V's grammar and
`tools/facts/*.toml`.

Needs Debian's `llvm-22` and `libmlir-22-dev`. A trait is taken over only where believing it
cannot make a program wrong. Whatever lets an op move comes from the reviewed TOML files.
"""

import argparse
import json
import runpy
import subprocess
import tomllib
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

Record = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
SPIRV_GRAMMAR = ROOT / "src/samebytes/spirv/tables/grammar.py"
LLVM = "/usr/lib/llvm-22"

DEFINITIONS = """
    IR/BuiltinOps Dialect/AMDGPU/IR/AMDGPU Dialect/AMX/AMX Dialect/Affine/IR/AffineOps
    Dialect/Arith/IR/ArithOps Dialect/ArmSVE/IR/ArmSVE
    Dialect/Bufferization/IR/BufferizationOps Dialect/Complex/IR/ComplexOps
    Dialect/ControlFlow/IR/ControlFlowOps Dialect/Func/IR/FuncOps Dialect/GPU/IR/GPUOps
    Dialect/Index/IR/IndexOps Dialect/LLVMIR/LLVMIntrinsicOps Dialect/LLVMIR/LLVMOps
    Dialect/LLVMIR/NVVMOps Dialect/LLVMIR/ROCDLOps Dialect/Linalg/IR/LinalgOps
    Dialect/Linalg/IR/LinalgRelayoutOps Dialect/Linalg/IR/LinalgStructuredOps
    Dialect/MLProgram/IR/MLProgramOps Dialect/Math/IR/MathOps Dialect/MemRef/IR/MemRefOps
    Dialect/NVGPU/IR/NVGPUOps Dialect/Quant/IR/QuantOps Dialect/SCF/IR/SCFOps
    Dialect/SPIRV/IR/SPIRVOps Dialect/Shape/IR/ShapeOps Dialect/Tensor/IR/TensorOps
    Dialect/Tosa/IR/TosaOps Dialect/UB/IR/UBOps Dialect/Vector/IR/VectorOps
    Dialect/XeGPU/IR/XeGPUOps
""".split()

# In these dialects "no memory effect" is also said of ops that exchange data between threads
# or read a clock, so such an op keeps its place until it has been reviewed.
HARDWARE = {"amdgpu", "amx", "gpu", "nvgpu", "nvvm", "rocdl", "xegpu"}

# How the description of an operand's type reads when the op could load through it.
ADDRESSES = ("memref", "pointer", "tensordesc", "image")

FLAGS = {
    "Terminator": "terminator",
    "IsolatedFromAbove": "isolated",
    "ConstantLike": "constant",
    "RegionKindInterface": "graph",
}


class Definition:
    """One op of `llvm-tblgen --dump-json`."""

    def __init__(self, op: Record, records: dict[str, Record]) -> None:
        self.op = op
        self.records = records
        self.dialect: str = records[op["opDialect"]["def"]]["name"]
        self.name = f"{self.dialect}.{op['opName']}"
        self.traits = list(self.flatten(op["traits"]))

    def flatten(self, references: list[Record]) -> Iterator[Record]:
        for reference in references:
            trait = self.records[reference["def"]]
            if "TraitList" in trait["!superclasses"]:
                yield from self.flatten(trait["traits"])
            else:
                yield trait

    def has(self, trait: str) -> bool:
        return any(trait in (each["!name"], each.get("cppInterfaceName")) for each in self.traits)

    def declared(self, field: str) -> list[Record]:
        return [self.records[reference["def"]] for reference, _ in self.op[field]["args"]]

    def types(self, field: str) -> list[Record]:
        """The type constraints among the arguments or results, which leaves out attributes."""
        constraints = (
            self.records[each["constraint"]["def"]] if "decorators" in each else each
            for each in self.declared(field)
        )
        return [each for each in constraints if "TypeConstraint" in each["!superclasses"]]

    def count(self, field: str) -> list[int]:
        """The least and, if there is one, the greatest number of values."""
        kinds = [each["!superclasses"] for each in self.types(field)]
        least = sum("Variadic" not in kind and "Optional" not in kind for kind in kinds)
        return [least] if any("Variadic" in kind for kind in kinds) else [least, len(kinds)]

    def effect(self) -> str:
        on_op = [each["effects"] for each in self.traits if "effects" in each]
        on_values = [
            each.get("decorators", [])
            for each in self.declared("arguments") + self.declared("results")
        ]
        effects = self.effect_names(on_op + on_values)
        if self.has("MemoryEffectOpInterface") and not (on_op or effects):
            return "unknown"  # The effects are computed in C++.
        if self.has("SymbolOpInterface") or self.effect_names(on_op) & {"Write", "Free"}:
            return "unknown"  # cf.assert is declared as a write, and may not return.
        if effects & {"Write", "Free"}:
            return "write"
        if not (effects or on_op or self.has("RecursiveMemoryEffects")):
            return "unknown"
        if "Allocate" in effects or self.dialect in HARDWARE:
            return "ordered"
        described = " ".join(each["summary"] for each in self.types("arguments")).lower()
        return "read" if effects or any(word in described for word in ADDRESSES) else "none"

    def effect_names(self, lists: list[list[Record]]) -> set[str]:
        effects = (self.records[reference["def"]] for each in lists for reference in each)
        return {each["effect"].rpartition("::")[2] for each in effects}

    def defaults(self) -> dict[str, str]:
        """The attributes that may be left out, with the text of the value that they then have."""
        arguments = zip(self.declared("arguments"), self.op["arguments"]["args"], strict=True)
        found = {name: self.default_text(each) for each, (_, name) in arguments}
        if self.dialect in HARDWARE:  # Many of theirs were required a version or two ago.
            found = {name: text for name, text in found.items() if text in ("true", "false")}
        if self.has("SymbolOpInterface") or self.has("FunctionOpInterface"):
            found["sym_visibility"] = '"public"'
        return {name: text for name, text in found.items() if text}

    def default_text(self, attribute: Record) -> str:
        """Of a flag, a number or an enum. Any other default is C++."""
        stated = attribute.get("defaultValue") or ""
        while attribute.get("baseAttr") and not attribute.get("enum"):
            attribute = self.records[attribute["baseAttr"]["def"]]
        if stated in ("true", "false"):
            return stated * ("BoolAttr" in (attribute.get("storageType") or ""))
        enum = self.records[attribute["enum"]["def"]] if attribute.get("enum") else attribute
        cases = [self.records[each["def"]] for each in enum.get("enumerants", [])]
        case = next((each for each in cases if each["symbol"] == stated.rpartition("::")[2]), None)
        if case is None and stated == "{}":
            case = next((each for each in cases if each["value"] == 0), None)
        if case is not None and attribute.get("dialect"):
            dialect = self.records[attribute["dialect"]["def"]]["name"]
            forms = {"`<` $value `>`": "#{}.{}<{}>", "$value": "#{}<{} {}>"}
            form = forms.get((attribute["assemblyFormat"] or "").strip(), "")
            return form.format(dialect, attribute["mnemonic"], case["str"])
        number = str(case["value"]) if case else stated
        type = self.records[attribute["valueType"]["def"]] if attribute.get("valueType") else {}
        is_signless = "I" in type.get("!superclasses", [])
        return f"{number} : i{type['bitwidth']}" if number.isdigit() and is_signless else ""

    def facts(self) -> Record:
        operands = self.count("arguments")
        facts: Record = {"effect": self.effect(), "operands": operands}
        facts |= {"results": self.count("results"), "defaults": self.defaults()}
        facts |= {flag: True for trait, flag in FLAGS.items() if self.has(trait)}
        if self.has("Commutative") and operands == [2, 2]:
            facts["commutes"] = [0, 1]
        if self.has("SameOperandsAndResultType"):
            facts["same_types"] = "all"
        elif self.has("SameTypeOperands"):
            facts["same_types"] = "operands"
        if operands == [0, 0] and facts["effect"] != "unknown" and "constant" not in facts:
            facts["contextual"] = True
        return facts


def generated_facts() -> dict[str, Record]:
    facts = {}
    for path in DEFINITIONS:
        source = f"{LLVM}/include/mlir/{path}.td"
        command = [f"{LLVM}/bin/llvm-tblgen", "--dump-json", f"-I{LLVM}/include", source]
        records = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        for name in records["!instanceof"]["Op"]:
            definition = Definition(records[name], records)
            facts[definition.name] = definition.facts()
    for set_name, entries in runpy.run_path(str(SPIRV_GRAMMAR))["SETS"].items():
        prefix = f"spv.{set_name}." if set_name else "spv."
        facts |= {prefix + entry.split()[0]: {} for entry in entries.values()}
    return facts


def apply_review(facts: dict[str, Record], review: Path) -> None:
    """Lay each `[[ops]]` group over the facts. `add` makes new ops; `match` must find old ones."""
    for group in tomllib.loads(review.read_text())["ops"]:
        names = group.pop("add", "").split()
        facts |= {name: {} for name in names}
        for pattern in group.pop("match", "").split():
            matches = [name for name in facts if fnmatchcase(name, pattern)]
            if not matches:
                raise SystemExit(f"{review.name}: no op matches {pattern}")
            names += matches
        for name in names:
            defaults = facts[name].get("defaults", {}) | group.get("defaults", {})
            facts[name] |= group | {"defaults": defaults}


def write_tables(facts: dict[str, Record], folder: Path) -> None:
    lines: dict[str, list[str]] = {}
    for name, record in sorted(facts.items()):
        stated = {key: value for key, value in sorted(record.items()) if value}
        if stated or not name.startswith("spv."):
            lines.setdefault(name.partition(".")[0], []).append(f"{name!r}: {stated!r},\n")
    for dialect, entries in lines.items():
        (folder / f"{dialect}.py").write_text(f"OPS = {{\n{''.join(entries)}}}\n")
    title = '"""Written by tools/generate_facts.py. As bytecode, a table needs no parsing."""'
    (folder / "__init__.py").write_text(f"{title}\n\nDIALECTS = {sorted(lines)!r}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "src/samebytes/ir/tables")
    folder = parser.parse_args().folder
    facts = generated_facts()
    for review in sorted((ROOT / "tools/facts").glob("*.toml")):
        apply_review(facts, review)
    write_tables(facts, folder)


if __name__ == "__main__":
    main()
