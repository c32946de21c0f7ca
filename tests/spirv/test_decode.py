"""Binaries that are odd, or bad."""

import random
import re
import runpy
import struct
import sys
from pathlib import Path

import pytest

from samebytes import InputError, Reader, fingerprint
from samebytes.spirv.grammar import grammar
from samebytes.spirv.numbers import number_text, number_words
from tests.support import shaders, tools
from tests.support.random_glsl import random_shader

HEAD = """OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main"
    OpExecutionMode %main LocalSize 1 1 1
    {annotations}
    OpDecorate %b DescriptorSet 0  OpDecorate %b Binding 0
    OpDecorate %B Block  OpMemberDecorate %B 0 Offset 0
    %void = OpTypeVoid  %fn = OpTypeFunction %void  %int = OpTypeInt 32 1  %bool = OpTypeBool
    %B = OpTypeStruct %int  %pB = OpTypePointer StorageBuffer %B
    %pi = OpTypePointer StorageBuffer %int  %b = OpVariable %pB StorageBuffer
    %c0 = OpConstant %int 0  %c1 = OpConstant %int 1  %c5 = OpConstant %int 5
    {declarations}
    %main = OpFunction %void None %fn
    %entry = OpLabel  %p = OpAccessChain %pi %b %c0  %x = OpLoad %int %p
    %low = OpSLessThan %bool %x %c5  %odd = OpIEqual %bool %x %c1
    {body}
    OpFunctionEnd"""


def shader(body, annotations="", declarations="", target="vulkan1.1"):
    text = HEAD.format(body=body, annotations=annotations, declarations=declarations)
    return shaders.validate(shaders.assemble(text, target=target), target)


STRUCTURED = {
    "a pointer that is used after its loop": """OpBranch %h
        %h = OpLabel  %q = OpAccessChain %pi %b %c0  OpLoopMerge %m %k None  OpBranch %body
        %body = OpLabel  %y = OpLoad %int %q  %z = OpIAdd %int %y %c1  OpStore %q %z
        %done = OpSGreaterThan %bool %z %c5  OpBranchConditional %done %m %k
        %k = OpLabel  OpBranch %h
        %m = OpLabel  %w = OpIMul %int %z %z  OpStore %q %w  OpReturn""",
    "a value from the only arm that goes on": """OpSelectionMerge %m None
        OpBranchConditional %low %t %f
        %t = OpLabel  %y = OpSDiv %int %c5 %c5  OpBranch %m
        %f = OpLabel  OpReturn
        %m = OpLabel  OpStore %p %y  OpReturn""",
    "a merge block that heads a loop": """OpSelectionMerge %h None  OpBranchConditional %low %t %h
        %t = OpLabel  OpBranch %h
        %h = OpLabel  %i = OpPhi %int %c0 %entry %x %t %n %h  %n = OpIAdd %int %i %c5
        %go = OpSLessThan %bool %n %c5  OpLoopMerge %m %h None  OpBranchConditional %go %h %m
        %m = OpLabel  OpStore %p %n  OpReturn""",
    "an early way to the merge": """OpSelectionMerge %m None  OpBranchConditional %low %t %m 3 1
        %t = OpLabel  OpBranchConditional %odd %m %u
        %u = OpLabel  OpBranch %m
        %m = OpLabel  %r = OpPhi %int %c0 %entry %c1 %t %c5 %u  OpStore %p %r  OpReturn""",
    "a fall through the default": """OpSelectionMerge %m None  OpSwitch %x %d 1 %one 2 %two 3 %m
        %two = OpLabel  %a = OpPhi %int %c0 %entry %e %d  OpBranch %m
        %d = OpLabel  %e = OpPhi %int %x %entry %c5 %one  OpBranchConditional %low %two %m
        %one = OpLabel  OpBranch %d
        %m = OpLabel  %r = OpPhi %int %a %two %c1 %d %c5 %entry  OpStore %p %r  OpReturn""",
    "an unreachable merge and continue": """OpBranch %h
        %h = OpLabel  %i = OpPhi %int %c5 %entry %n %k  OpLoopMerge %m %k None  OpBranch %body
        %body = OpLabel  OpStore %p %i  OpReturn
        %k = OpLabel  %n = OpIAdd %int %i %c1  OpBranch %h
        %m = OpLabel  OpStore %p %c0  OpReturn""",
}

ARMS_THAT_MEET_EARLY = """OpSelectionMerge %m None  OpBranchConditional %low %t %f
    %t = OpLabel  OpBranch %j
    %f = OpLabel  OpBranch %j
    %j = OpLabel  %r = OpPhi %int %c1 %t %c5 %f  OpBranch %m
    %m = OpLabel  OpStore %p %r  OpReturn"""


@pytest.mark.parametrize("case", [*STRUCTURED, "plain"])
def test_rare_control_flow_keeps_its_meaning(case):
    binary = shader(STRUCTURED.get(case, ARMS_THAT_MEET_EARLY))
    assert ("spv.Branch" in shaders.as_text(binary)) == (case == "plain")
    outputs = [shaders.optimized(binary, each) for each in ("none", "cse", "normalize")]
    assert shaders.optimized(outputs[-1]) == outputs[-1]
    assert shaders.optimized(shaders.as_text(binary), "none") == outputs[0]
    inputs = [[struct.pack("i", x)] for x in (-9, 1, 2, 3, 4, 7)]
    jobs = [shaders.job(shaders.validate(b), data) for b in [binary, *outputs] for data in inputs]
    results = shaders.run(jobs)
    assert results == results[: len(inputs)] * 4


def test_an_opencl_kernel_stays_plain_blocks():
    binary = shaders.assemble(
        """OpCapability Addresses  OpCapability Kernel  OpCapability Int64
        %cl = OpExtInstImport "OpenCL.std"  OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k"  OpName %i "i"
        OpDecorate %group FuncParamAttr NoAlias  OpDecorate %group FuncParamAttr NoCapture
        %group = OpDecorationGroup  OpGroupDecorate %group %p
        %void = OpTypeVoid  %long = OpTypeInt 64 0  %bool = OpTypeBool
        %ptr = OpTypePointer CrossWorkgroup %long  %fn = OpTypeFunction %void %ptr
        %big = OpConstant %long 5000000000
        %k = OpFunction %void None %fn  %p = OpFunctionParameter %ptr
        %a = OpLabel  %x = OpLoad %long %p Aligned 8  OpSwitch %x %b 5000000000 %c 1 %c
        %b = OpLabel  %i = OpPhi %long %x %a %n %b  %n = OpExtInst %long %cl u_min %i %big
        %go = OpULessThan %bool %n %x  OpBranchConditional %go %b %c
        %c = OpLabel  %r = OpPhi %long %big %a %n %b  OpStore %p %r  OpReturn  OpFunctionEnd""",
        target="spv1.0",
    )
    output = shaders.validate(shaders.optimized(binary), "spv1.0")
    assert "^bb2" in shaders.as_text(output)
    assert shaders.optimized(output) == shaders.optimized(shaders.as_text(output)) == output
    for kept in ("5000000000 %", "u_min", "NoAlias", "NoCapture", "%i = OpPhi", "Aligned 8"):
        assert kept in shaders.disassemble(output)


@pytest.mark.parametrize("minor", range(7))
def test_every_version_in_both_byte_orders(minor):
    little = shaders.glsl(random_shader(minor), target=f"spirv1.{minor}")
    count = len(little) // 4
    big = struct.pack(f">{count}I", *struct.unpack(f"<{count}I", little))
    output = shaders.validate(shaders.optimized(big), f"spv1.{minor}")
    assert (output, output[:8]) == (shaders.optimized(little), little[:8])


def test_a_phi_keeps_its_name_and_decorations():
    annotations = 'OpName %r "chosen"  OpName %t "then"  OpDecorate %r RelaxedPrecision'
    text = shaders.disassemble(
        shaders.optimized(shader(STRUCTURED["an early way to the merge"], annotations))
    )
    assert "OpDecorate %chosen RelaxedPrecision" in text
    assert "%chosen = OpPhi" in text
    assert re.search(r"OpBranchConditional %\w+ %then %\w+ 3 1", text)


def test_a_volatile_read_through_an_untyped_pointer_is_repeated():
    body = """%q = OpUntypedAccessChainKHR %untyped %B %v %c0
        %y = OpLoad %int %q  %z = OpLoad %int %q  %r = OpISub %int %y %z  OpStore %p %r  OpReturn"""
    text = 'OpCapability UntypedPointersKHR OpExtension "SPV_KHR_untyped_pointers" ' + HEAD.format(
        body=body,
        annotations="OpDecorate %v Volatile",
        declarations="""%untyped = OpTypeUntypedPointerKHR StorageBuffer
            %v = OpUntypedVariableKHR %untyped StorageBuffer %B""",
    )
    assert shaders.disassemble(shaders.optimized(shaders.assemble(text))).count("OpLoad") == 2


def test_nesting_as_deep_as_spirv_allows():
    opening = "OpSelectionMerge %m{0} None OpBranchConditional %low %t{0} %f{0} %t{0} = OpLabel\n"
    closing = "OpBranch %m{0} %f{0} = OpLabel OpReturn %m{0} = OpLabel\n"
    body = "".join(map(opening.format, range(1000))) + "%y = OpSDiv %int %c1 %x\n"
    body += "".join(map(closing.format, reversed(range(1000)))) + "OpStore %p %y OpReturn"
    binary = shaders.assemble(HEAD.format(body=body, annotations="", declarations=""))
    assert "OpPhi" not in shaders.disassemble(shaders.optimized(shaders.as_text(binary)))


@pytest.mark.parametrize("type", ["f16", "f32", "f64", "i8", "i32", "si64"])
def test_a_literal_loses_no_bit(type):
    generator, width = random.Random(0), int(type.lstrip("sif"))
    edges = [0, 1, 1 << width - 1, (1 << width) - 1, 0x7BFF, 0x7F7FFFFF]
    for bits in [each % (1 << width) for each in edges] + [
        generator.getrandbits(width) for _ in range(3000)
    ]:
        words = [bits & 0xFFFFFFFF, bits >> 32][: 1 + (width > 32)]
        assert number_words(number_text(words, type), type) == words


def test_the_grammar_has_every_name_that_the_tools_headers_have(tmp_path):
    """It comes from newer headers than those. Stored text may use a name that has since changed."""
    headers = Path(tools.require("spirv-val")).parents[1] / "include/spirv/unified1"
    script = tools.ROOT / "tools/generate_spirv.py"
    tools.output_of(sys.executable, script, headers, tmp_path / "grammar.py")
    older = runpy.run_path(str(tmp_path / "grammar.py"))
    for set_name, entries in older["SETS"].items():
        for number, entry in entries.items():
            name = ".".join(filter(None, ["spv", set_name, entry.split()[0]]))
            assert grammar().named(name).number == number
    for kind, entries in (older["ENUMERATIONS"] | older["MASKS"]).items():
        for number, entry in entries.items():
            assert grammar().enumeration(kind).values[entry.split()[0]] == number


def mutated(binary, generator):
    words = list(struct.unpack(f"<{len(binary) // 4}I", binary))
    starts = [5]
    while starts[-1] < len(words):
        starts.append(starts[-1] + (words[starts[-1]] >> 16))
    at, index = generator.randrange(len(words)), generator.randrange(len(starts) - 1)
    start, end = starts[index : index + 2]
    match generator.randrange(7):
        case 0:
            words[at] ^= 1 << generator.randrange(32)
        case 1:
            words[at] = generator.choice([0, 0xFFFFFFFF, 0x7FFFFFFF, 0xFFFF0000, *words])
        case 2 | 3:
            words[generator.randrange(start, end)] = generator.randrange(words[3])
        case 4:
            words[start] = words[start] & 0xFFFF0000 | generator.randrange(400)
        case 5:
            del words[start:end]
        case _:
            moved, words[start:end] = words[start:end], []
            place = generator.choice(starts[: index + 1])
            words[place:place] = moved
    return struct.pack(f"<{len(words)}I", *words)


@pytest.mark.parametrize("seed", range(6))
def test_a_mutated_binary_works_or_gets_an_error_with_its_word(seed):
    generator = random.Random(seed)
    source = random_shader(seed, shared=seed % 2)
    binary = shaders.glsl(source, *["-gV"] * (seed == 0), *["-g"] * (seed == 1))
    binary = shaders.spirv_opt(binary) if seed > 1 else binary
    messages = []
    for _ in range(200):
        try:
            program = Reader().read(mutated(binary, generator), "x.spv")
            program.run("cse,merge-shared-memory,normalize")
            program.text()
        except InputError as error:
            messages.append(str(error))
    assert 40 < len(messages) < 200
    assert [each for each in messages if not re.match(r"x\.spv: error: .*word \d+: ", each)] == []


def test_a_truncated_binary_gets_an_error_with_its_word():
    binary = shader(ARMS_THAT_MEET_EARLY)
    for length in range(len(binary)):
        with pytest.raises(InputError, match=r"word \d+: "):
            Reader().read(binary[:length], "x.spv")


def test_a_huge_bound_costs_nothing():
    binary = shader("OpReturn")
    assert fingerprint(binary[:12] + b"\xff" * 4 + binary[16:]) == fingerprint(binary)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "spv.SDiv",
            "spv.Div",
            r":\d+:9: error: 'spv.Div' cannot be encoded: it is no instruction",
        ),
        ("spv.yield", "spv.break", "'spv.break' is in no 'spv.loop'"),
        ('"None"', '"Nothing"', "'Nothing' is no FunctionControl"),
        ("value = 5", "value = 5000000000", "5000000000 does not fit in si32"),
        ('"1.3"', '"2.0"', "its version must be"),
    ],
)
def test_text_that_spells_no_binary_gets_a_located_error(old, new, expected):
    text = shaders.as_text(shader(STRUCTURED["a value from the only arm that goes on"]))
    with pytest.raises(InputError, match=expected):
        Reader().read(text.replace(old, new))
