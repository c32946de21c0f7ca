"""Other spellings of a SPIR-V binary, made from its disassembly and not by samebytes."""

import random
import re

from tests.support import shaders
from tests.support.scramble_spirv_cases import shuffle_cases
from tests.support.scramble_spirv_functions import scramble_functions, scramble_parameters
from tests.support.scramble_spirv_values import add_phis, add_variables
from tests.support.spirv_listing import Line, Listing

COMMUTATIVE = re.compile(
    r"Op([IF]Add|[IF]Mul|Dot|Bitwise(And|Or|Xor)|Logical(And|Or)|(Logical|I|FOrd|FUnord)(Not)?Equal)"
)
COMPARISON = re.compile(r"Op(S|U|FOrd|FUnord)(Less|Greater)Than(Equal)?")
PURE = re.compile(
    rf"{COMMUTATIVE.pattern}|{COMPARISON.pattern}|Op([IF]Sub|Composite\w+|VectorShuffle|Select)"
)
DECLARATION = re.compile(r"Op(Type|Constant|SpecConstant|Undef|Variable)\w*")
ID = re.compile(r'"(?:[^"\\]|\\.)*"|%(\d+)', re.DOTALL)

STEPS = {
    "functions": scramble_functions,
    "parameters": scramble_parameters,
    "cases": shuffle_cases,
    "phis": add_phis,
    "variables": add_variables,
}
KINDS = ("ids", "declarations", "operands", "ops", "modes", *STEPS)


def scramble(binary, seed, how=KINDS, any_order=False):
    assert all(kind in KINDS for kind in how), how
    generator, listing = random.Random(seed), Listing(binary)
    for kind, step in STEPS.items():
        if kind in how:
            step(listing, generator)
    head, code = listing.head, listing.code()
    if "modes" in how:
        head = shuffled_runs(head, re.compile("OpExecutionMode(Id)?"), generator)
    if "declarations" in how:
        head = shuffled_runs(head, DECLARATION, generator)
        head = shuffled_runs(head, re.compile("Op(Member)?Decorate"), generator)
    if "ops" in how:
        code = with_spare_ops(code, {line.uses[0] for line in head if line.uses}, generator)
        code = shuffled_runs(code, PURE, generator) if any_order else code
        for pattern in (re.compile("OpPhi"), re.compile("OpVariable")):
            code = shuffled_runs(code, pattern, generator)
    for line in code if "operands" in how else []:
        is_comparison = COMPARISON.fullmatch(line.opcode)
        if (is_comparison or COMMUTATIVE.fullmatch(line.opcode)) and generator.random() < 0.6:
            line.words[4:6] = line.words[5], line.words[4]
            if is_comparison:
                opposite = "Greater" if is_comparison[2] == "Less" else "Less"
                line.words[2] = line.opcode.replace(is_comparison[2], opposite)
    text = "\n".join(" ".join(line.words) for line in head + code)
    ids = list(dict.fromkeys(each for each in ID.findall(text) if each))
    numbers = generator.sample(range(1, 2 * len(ids)), len(ids)) if "ids" in how else ids
    new = dict(zip(ids, numbers, strict=True))
    text = ID.sub(lambda match: f"%{new[match[1]]}" if match[1] else match[0], text)
    return shaders.assemble(text, "--preserve-numeric-ids", target=f"spv1.{binary[5]}")


def with_spare_ops(code, decorated, generator):
    """A copy of some pure ops. It takes the place of the original, which is left dead."""
    lines, spare = [], 1_000_000
    for line in code:
        if (
            PURE.fullmatch(line.opcode)
            and line.result not in decorated
            and generator.random() < 0.2
        ):
            spare += 1
            lines.append(Line(" ".join([f"%{spare}", *line.words[1:]])))
        lines.append(line)
    return lines


def shuffled_runs(lines, pattern, generator):
    result, run = [], []
    for line in [*lines, None]:
        if line is not None and pattern.fullmatch(line.opcode):
            run.append(line)
        else:
            result += [*shuffled(run, generator), line]
            run = []
    return result[:-1]


def shuffled(run, generator):
    """A line stays after each line before it that defines, or declares forward, what it uses."""
    needs, definers = {}, {}
    for line in run:
        mentioned = line.uses + [line.result] * (line.opcode != "OpPhi")
        needs[line] = [each for id in mentioned for each in definers.get(id, [])]
        if line.opcode == "OpTypeForwardPointer" or (line.result and line.opcode != "OpPhi"):
            definers.setdefault(line.result or line.uses[0], []).append(line)
    placed, pending = {}, generator.sample(run, len(run))
    while pending:
        if missing := [each for each in needs[pending[-1]] if each not in placed]:
            pending += missing
        else:
            placed[pending.pop()] = None
    return list(placed)
