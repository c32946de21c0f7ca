"""What a device must offer for what a shader uses, by the names of SPIR-V and of Vulkan."""

from collections.abc import Iterable
from typing import Final

from samebytes.lowering.target.vulkan import Vulkan

EXTENDED_SUBGROUP_TYPES: Final = "shaderSubgroupExtendedTypes"
SUBGROUP_SIZE_CONTROL: Final = "subgroupSizeControl"
FULL_SUBGROUPS: Final = "computeFullSubgroups"
MAINTENANCE_8: Final = "maintenance8"

# Execution modes for floats, each of which is a capability too.
PRESERVING: Final = "SignedZeroInfNanPreserve"
ROUNDING: Final = "RoundingModeRTE"

_FEATURES: Final = {
    "Int8": "shaderInt8",
    "Int16": "shaderInt16",
    "Int64": "shaderInt64",
    "Float16": "shaderFloat16",
    "Float64": "shaderFloat64",
    "StorageBuffer8BitAccess": "storageBuffer8BitAccess",
    "StorageBuffer16BitAccess": "storageBuffer16BitAccess",
    "StoragePushConstant8": "storagePushConstant8",
    "StoragePushConstant16": "storagePushConstant16",
    "GroupNonUniform": "VK_SUBGROUP_FEATURE_BASIC_BIT",
    "GroupNonUniformArithmetic": "VK_SUBGROUP_FEATURE_ARITHMETIC_BIT",
    "GroupNonUniformShuffle": "VK_SUBGROUP_FEATURE_SHUFFLE_BIT",
    "GroupNonUniformClustered": "VK_SUBGROUP_FEATURE_CLUSTERED_BIT",
    "GroupNonUniformRotateKHR": "shaderSubgroupRotate shaderSubgroupRotateClustered",
    "BFloat16TypeKHR": "shaderBFloat16Type",
    "CooperativeMatrixKHR": "cooperativeMatrix",
    "VulkanMemoryModel": "vulkanMemoryModel",
}

# The extension that a capability needs before the version of SPIR-V that took it in. "" is none.
_SPIRV_EXTENSIONS: Final = {
    "Shader": ("SPV_KHR_storage_buffer_storage_class", "1.3"),
    "StorageBuffer8BitAccess": ("SPV_KHR_8bit_storage", "1.5"),
    "StoragePushConstant8": ("SPV_KHR_8bit_storage", "1.5"),
    "StorageBuffer16BitAccess": ("SPV_KHR_16bit_storage", "1.3"),
    "StoragePushConstant16": ("SPV_KHR_16bit_storage", "1.3"),
    "SignedZeroInfNanPreserve": ("SPV_KHR_float_controls", "1.4"),
    "RoundingModeRTE": ("SPV_KHR_float_controls", "1.4"),
    "VulkanMemoryModel": ("SPV_KHR_vulkan_memory_model", "1.5"),
    "SPV_KHR_non_semantic_info": ("SPV_KHR_non_semantic_info", "1.6"),
    "GroupNonUniformRotateKHR": ("SPV_KHR_subgroup_rotate", ""),
    "FMAKHR": ("SPV_KHR_fma", ""),
    "BFloat16TypeKHR": ("SPV_KHR_bfloat16", ""),
    "CooperativeMatrixKHR": ("SPV_KHR_cooperative_matrix", ""),
}

# The same for a device, by an extension of SPIR-V or by a feature.
_DEVICE_EXTENSIONS: Final = {
    "SPV_KHR_storage_buffer_storage_class": ("VK_KHR_storage_buffer_storage_class", "vulkan1.1"),
    "SPV_KHR_16bit_storage": ("VK_KHR_16bit_storage", "vulkan1.1"),
    "SPV_KHR_8bit_storage": ("VK_KHR_8bit_storage", "vulkan1.2"),
    "SPV_KHR_float_controls": ("VK_KHR_shader_float_controls", "vulkan1.2"),
    "SPV_KHR_vulkan_memory_model": ("VK_KHR_vulkan_memory_model", "vulkan1.2"),
    "SPV_KHR_non_semantic_info": ("VK_KHR_shader_non_semantic_info", "vulkan1.3"),
    "SPV_KHR_subgroup_rotate": ("VK_KHR_shader_subgroup_rotate", "vulkan1.4"),
    "SPV_KHR_fma": ("VK_KHR_shader_fma", ""),
    "SPV_KHR_bfloat16": ("VK_KHR_shader_bfloat16", ""),
    "SPV_KHR_cooperative_matrix": ("VK_KHR_cooperative_matrix", ""),
    "shaderInt8": ("VK_KHR_shader_float16_int8", "vulkan1.2"),
    "shaderFloat16": ("VK_KHR_shader_float16_int8", "vulkan1.2"),
    EXTENDED_SUBGROUP_TYPES: ("VK_KHR_shader_subgroup_extended_types", "vulkan1.2"),
    SUBGROUP_SIZE_CONTROL: ("VK_EXT_subgroup_size_control", "vulkan1.3"),
    FULL_SUBGROUPS: ("VK_EXT_subgroup_size_control", "vulkan1.3"),
    MAINTENANCE_8: ("VK_KHR_maintenance8", ""),
}


def features_for(capabilities: Iterable[str]) -> list[str]:
    return [name for each in capabilities for name in _FEATURES.get(each, "").split()]


def spirv_extensions(capabilities: Iterable[str], vulkan: Vulkan) -> list[str]:
    needs = [_SPIRV_EXTENSIONS[each] for each in capabilities if each in _SPIRV_EXTENSIONS]
    return sorted({name for name, version in needs if not version or vulkan.spirv < version})


def device_extensions(needed: Iterable[str], vulkan: Vulkan) -> list[str]:
    """`needed` are features, and extensions of SPIR-V."""
    needs = [_DEVICE_EXTENSIONS[each] for each in needed if each in _DEVICE_EXTENSIONS]
    return sorted({name for name, version in needs if not version or vulkan.version < version})
