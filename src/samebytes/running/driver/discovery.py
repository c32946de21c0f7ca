"""The devices that there are, and what each can do."""

import ctypes
from typing import Any

import vulkan as vk

# For each extension, the number of its structure of features, and their names in order. The newest
# are not in the bindings, so all are made alike.
_FEATURES = {
    "KHR_16bit_storage": (1000083000, "storageBuffer16BitAccess - storagePushConstant16 -"),
    "KHR_8bit_storage": (1000177000, "storageBuffer8BitAccess - storagePushConstant8"),
    "KHR_cooperative_matrix": (1000506000, "cooperativeMatrix -"),
    "KHR_maintenance8": (1000574000, "maintenance8"),
    "KHR_shader_bfloat16": (1000141000, "shaderBFloat16Type - -"),
    "KHR_shader_float16_int8": (1000082000, "shaderFloat16 shaderInt8"),
    "KHR_shader_fma": (1000579000, "shaderFmaFloat16 shaderFmaFloat32 shaderFmaFloat64"),
    "KHR_shader_subgroup_extended_types": (1000175000, "shaderSubgroupExtendedTypes"),
    "KHR_shader_subgroup_rotate": (
        1000416000,
        "shaderSubgroupRotate shaderSubgroupRotateClustered",
    ),
    "KHR_vulkan_memory_model": (1000211000, "vulkanMemoryModel - -"),
    "KHR_workgroup_memory_explicit_layout": (1000336000, "workgroupMemoryExplicitLayout - - -"),
    "EXT_subgroup_size_control": (1000225002, "subgroupSizeControl computeFullSubgroups"),
}
_OTHER_EXTENSIONS = (
    "KHR_shader_float_controls",
    "KHR_shader_non_semantic_info",
    "KHR_portability_subset",
)
_CORE_FEATURES = ("robustBufferAccess", "shaderInt16", "shaderInt64", "shaderFloat64")
_SUBGROUP_FEATURES = [
    f"VK_SUBGROUP_FEATURE_{each}_BIT" for each in ("BASIC", "ARITHMETIC", "SHUFFLE", "CLUSTERED")
]
_FLOAT_CONTROLS = [
    f"shader{control}Float{bits}"
    for control in ("SignedZeroInfNanPreserve", "RoundingModeRTE")
    for bits in (16, 32, 64)
]
_LIMITS = """maxBoundDescriptorSets maxComputeSharedMemorySize maxComputeWorkGroupInvocations
    maxPerStageDescriptorStorageBuffers maxPushConstantsSize maxStorageBufferRange""".split()
_COMPONENTS = "f16 f32 f64 si8 si16 si32 si64 i8 i16 i32 i64".split()
_BEST_FIRST = [2, 1, 3, 0, 4]  # Discrete, integrated, virtual, other, CPU.
_PORTABILITY = "VK_KHR_portability_enumeration"
_VERSION_1_1 = vk.VK_MAKE_VERSION(1, 1, 0)


class _Features(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("next", ctypes.c_void_p), ("flags", ctypes.c_uint32 * 4))


class Adapter:
    def __init__(self, instance: Any, handle: Any) -> None:
        self._instance = instance
        self.handle = handle
        self.properties = vk.vkGetPhysicalDeviceProperties(handle)
        self.name: str = self.properties.deviceName
        self.families = vk.vkGetPhysicalDeviceQueueFamilyProperties(handle)
        offered = {
            each.extensionName for each in vk.vkEnumerateDeviceExtensionProperties(handle, None)
        }
        self.extensions = [
            f"VK_{e}" for e in (*_FEATURES, *_OTHER_EXTENSIONS) if f"VK_{e}" in offered
        ]
        self._structures = {
            names: _Features(number)
            for extension, (number, names) in _FEATURES.items()
            if f"VK_{extension}" in offered
        }

    def enabling(self) -> Any:
        """The chain of all the features that we know and it has."""
        following = 0
        for each in self._structures.values():
            each.next, following = following, ctypes.addressof(each)
        features = vk.VkPhysicalDeviceFeatures2(pNext=vk.ffi.cast("void *", following))
        vk.vkGetPhysicalDeviceFeatures2(self.handle, features)
        return features

    def facts(self) -> dict[str, Any]:
        enabling = self.enabling()
        features = [each for each in _CORE_FEATURES if getattr(enabling.features, each)]
        for names, structure in self._structures.items():
            flags = zip(names.split(), structure.flags, strict=False)
            features += [name for name, flag in flags if flag and name != "-"]
        subgroups = self._query(vk.VkPhysicalDeviceSubgroupProperties())
        features += [
            e for e in _SUBGROUP_FEATURES if subgroups.supportedOperations & getattr(vk, e)
        ]
        if "VK_KHR_shader_float_controls" in self.extensions:
            controls = self._query(vk.VkPhysicalDeviceFloatControlsProperties())
            features += [each for each in _FLOAT_CONTROLS if getattr(controls, each)]
        stated = self.properties.limits
        limits = {name: getattr(stated, name) for name in _LIMITS} | {
            "maxComputeWorkGroupSize": list(stated.maxComputeWorkGroupSize),
            "maxComputeWorkGroupCount": list(stated.maxComputeWorkGroupCount),
            "subgroupSize": subgroups.subgroupSize,
            **self._subgroup_limits(subgroups.subgroupSize, "subgroupSizeControl" in features),
        }
        products = self._products() if "cooperativeMatrix" in features else []
        return {"name": self.name, "features": features, "limits": limits, "products": products}

    def _subgroup_limits(self, usual: int, has_control: bool) -> dict[str, int]:
        """A driver may run fewer lanes than are `usual`, and only an extension says how few. The
        count of subgroups bounds a kernel that asks for a size, and is 0 where none may ask."""
        least, most, count = 1, usual, 0
        if "VK_EXT_subgroup_size_control" in self.extensions:
            control = self._query(vk.VkPhysicalDeviceSubgroupSizeControlProperties())
            least, most = control.minSubgroupSize, control.maxSubgroupSize
            if has_control and control.requiredSubgroupSizeStages & vk.VK_SHADER_STAGE_COMPUTE_BIT:
                count = control.maxComputeWorkgroupSubgroups
        return {
            "minSubgroupSize": least,
            "maxSubgroupSize": most,
            "maxComputeWorkgroupSubgroups": count,
        }

    def _query(self, structure: Any) -> Any:
        vk.vkGetPhysicalDeviceProperties2(
            self.handle, vk.VkPhysicalDeviceProperties2(pNext=structure)
        )
        return structure

    def _products(self) -> list[tuple[object, ...]]:
        name = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"
        address = vk.lib.vkGetInstanceProcAddr(self._instance, name.encode())
        function, count = vk.ffi.cast(f"PFN_{name}", address), vk.ffi.new("uint32_t *")
        function(self.handle, count, vk.ffi.NULL)
        blank = {"sType": vk.VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR}
        found = vk.ffi.new("VkCooperativeMatrixPropertiesKHR[]", [blank] * count[0])
        function(self.handle, count, found)
        return [
            (e.MSize, e.NSize, e.KSize, *[_COMPONENTS[n] for n in (e.AType, e.BType, e.CType)])
            for e in found
            if max(e.AType, e.BType, e.CType) < len(_COMPONENTS)
            and (e.ResultType, e.saturatingAccumulation, e.scope)
            == (e.CType, 0, vk.VK_SCOPE_SUBGROUP_KHR)
        ]


def adapters() -> list[Adapter]:
    """Those with Vulkan 1.1 that can compute, the best first."""
    offered = [each.extensionName for each in vk.vkEnumerateInstanceExtensionProperties(None)]
    is_portable = _PORTABILITY in offered  # Or macOS shows none.
    information = vk.VkInstanceCreateInfo(
        flags=int(is_portable),
        pApplicationInfo=vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 3, 0)),
        ppEnabledExtensionNames=[_PORTABILITY] if is_portable else None,
    )
    try:
        instance = vk.vkCreateInstance(information, None)
        found = [Adapter(instance, each) for each in vk.vkEnumeratePhysicalDevices(instance)]
    except vk.VkError:
        return []
    fit = [
        each
        for each in found
        if each.properties.apiVersion >= _VERSION_1_1
        and any(family.queueFlags & vk.VK_QUEUE_COMPUTE_BIT for family in each.families)
    ]
    return sorted(fit, key=lambda each: _BEST_FIRST.index(each.properties.deviceType))
