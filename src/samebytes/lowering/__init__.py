"""From MLIR kernels to Vulkan compute shaders.

`compiler` runs the stages: `prepare` leaves a function for each kernel, `survey` looks at each as a
whole, `rules` turn its ops into `spv`, and `assemble` makes a shader of those. The rules build with
`emit`, on ops that have passed `checks`, for the device that `target` describes.
"""

from samebytes.lowering.compiler import Compiled, compile_kernels
from samebytes.lowering.target.vulkan import Vulkan

__all__ = ["Compiled", "Vulkan", "compile_kernels"]
