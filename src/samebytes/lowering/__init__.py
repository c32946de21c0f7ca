"""From MLIR kernels to Vulkan compute shaders: rules for `legalize`, and the compiler."""

from samebytes.lowering.compiler import Compiled, built_in_rules, compile_kernels
from samebytes.lowering.vulkan import Vulkan

__all__ = ["Compiled", "Vulkan", "built_in_rules", "compile_kernels"]
