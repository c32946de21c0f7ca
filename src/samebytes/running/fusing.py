"""How a device can round a product and a sum only once."""

import struct

from samebytes.ir.types import element
from samebytes.lowering import Vulkan, compile_kernels
from samebytes.lowering.rules.fma import FUSING
from samebytes.lowering.target.value_types import BFLOAT, FLOAT_WIDTHS, SINGLE
from samebytes.lowering.target.vulkan import FMA, SOFTWARE_FMA, TYPE_FEATURES
from samebytes.program import Program, Reader
from samebytes.running.device import Device, Dispatch

# The product lies halfway between two floats. Only if it is not rounded first, even to a wider
# type, does the least normal number tip it upwards. The letter is that of `struct`.
_TRIALS = {
    "f16": ("e", 3, 683, 2.0**-14),
    "f32": ("f", 97, 172_961, 2.0**-126),
    "f64": ("d", 3, (2**53 + 1) // 3, 2.0**-1022),
}
_KERNEL = """"gpu.module"() <{sym_name = "m"}> ({
  "gpu.func"() <{function_type = (memref<T>, memref<T>, memref<T>) -> ()}> ({
  ^entry(%p: memref<T>, %q: memref<T>, %r: memref<T>):
    %a = "memref.load"(%p) : (memref<T>) -> T
    %b = "memref.load"(%q) : (memref<T>) -> T
    %c = "memref.load"(%r) : (memref<T>) -> T
    %sum = "math.fma"(%a, %b, %c) : (T, T, T) -> T
    "memref.store"(%sum, %r) : (T, memref<T>) -> ()
    "gpu.return"() : () -> ()
  }) {gpu.kernel, sym_name = "main"} : () -> ()
}) : () -> ()"""


def fusing_features(device: Device, program: Program) -> list[str]:
    """What to enable: its promise, nothing if it fuses all the same, or else a stand-in."""
    results = {
        element(type)
        for each in program.module.signatures.all
        if each.name in (*FUSING, "vector.outerproduct")
        for type in each.result_types
    }
    if BFLOAT in results:
        results.add(SINGLE)
    types = [each for each in FLOAT_WIDTHS if each in results]
    if all(f"shaderFmaFloat{FLOAT_WIDTHS[each]}" in device.features for each in types):
        return [FMA] if types else []
    return [] if all(_fuses(device, each) for each in types) else [SOFTWARE_FMA]


def _fuses(device: Device, type: str) -> bool:
    """One trial tells, since an `Fma` with `NoContraction` must have one precision everywhere."""
    vulkan = Vulkan(features=TYPE_FEATURES.values())
    compiled = compile_kernels(Reader().read(_KERNEL.replace("T", type)), vulkan, [1, 1, 1])
    if not set(compiled.features).issubset(device.features):
        return False
    letter, a, b, c = _TRIALS[type]
    job = Dispatch(compiled.shader.spirv(), [struct.pack(letter, each) for each in (a, b, c)])
    buffers, _ = device.dispatch(job)
    return buffers[2] == struct.pack(letter, a * b + 1)
