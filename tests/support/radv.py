"""What Mesa's RADV makes of a compute shader: registers, spills, instructions and latency."""

import os
import pickle
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support import shaders, tools
from tests.support.spirv_rules import Disassembly

SYSTEM_DRIVERS = Path("/usr/share/vulkan/icd.d")


@dataclass(frozen=True)
class Quality:
    registers: int
    spills: int
    waves: int
    instructions: int
    latency: int

    def faults_beside(self, before, slack=1.05):
        """The ways in which this is too much worse."""
        found = {
            "spills": self.spills > before.spills,
            "waves": self.waves < before.waves,
            "instructions": self.instructions > slack * before.instructions,
            "latency": self.latency > slack * before.latency,
        }
        return [name for name, is_worse in found.items() if is_worse]


def measure(pipelines, family="navi21", driver=None):
    """Each pipeline is a binary and its specialization constants. One that fails gives None."""
    drivers = [driver] if driver else sorted(SYSTEM_DRIVERS.glob("radeon_icd*.json"))
    environment = os.environ | {
        "VK_ICD_FILENAMES": str(drivers[0]) if drivers else tools.missing("RADV"),
        "RADV_FORCE_FAMILY": family,
        "MESA_SHADER_CACHE_DISABLE": "true",
    }
    jobs = [(binary, *_interface(binary, constants)) for binary, constants in pipelines]
    script = Path(__file__).with_name("radv_driver.py")
    options = {"input": pickle.dumps(jobs), "text": False, "env": environment, "timeout": None}
    result = tools.run(sys.executable, "-P", script, **options)
    assert result.returncode == 0, result.stderr.decode()
    return [each and _quality(each) for each in pickle.loads(result.stdout)]


def _quality(statistics):
    spills = statistics["Spilled VGPRs"] + statistics["Spilled SGPRs"]
    others = [statistics[name] for name in ("Subgroups per SIMD", "Instructions", "Latency")]
    return Quality(statistics["VGPRs"], spills, *others)


def _interface(binary, constants):
    text = shaders.disassemble(binary, "--raw-id", "--no-header")
    module, descriptors = Disassembly(text), {}
    stated = {
        tuple(each.operands[:2]): each.operands[2:]
        for each in module.instructions
        if each.opcode == "OpDecorate"
    }
    for (variable, decoration), operands in stated.items():
        if decoration == "Binding":
            place = int(stated.get((variable, "DescriptorSet"), [0])[0]), int(operands[0])
            descriptors[place] = _descriptor(module, module.definers[variable])
    entry = text[text.index("OpEntryPoint") :].split('"')[1]
    return entry, constants, descriptors


def _descriptor(module, variable):
    type, count = module.definers[module.type_of(variable).operands[1]], 1
    if type.opcode in ("OpTypeArray", "OpTypeRuntimeArray"):
        type, count = module.definers[type.operands[0]], 16
    if type.opcode == "OpTypeStruct":
        is_uniform = (
            variable.operands[1] == "Uniform" and (type.result, "Block") in module.decorations
        )
        return "UNIFORM_BUFFER" if is_uniform else "STORAGE_BUFFER", count
    if type.opcode == "OpTypeImage":
        return "SAMPLED_IMAGE" if type.operands[5] == "1" else "STORAGE_IMAGE", count
    return "SAMPLER" if type.opcode == "OpTypeSampler" else "COMBINED_IMAGE_SAMPLER", count
