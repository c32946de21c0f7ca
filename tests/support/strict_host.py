"""A host that enables only what an interface lists, and makes its pipelines.

Run it with a Vulkan version, an interface and a shader, under the validation layers.
"""

import ctypes
import json
import sys
from pathlib import Path

import vulkan as vk

# The type of each structure of features, and its members. The bindings lack the newest.
STRUCTURES = {
    1000082000: "shaderFloat16 shaderInt8",
    1000083000: "storageBuffer16BitAccess - storagePushConstant16 -",
    1000175000: "shaderSubgroupExtendedTypes",
    1000177000: "storageBuffer8BitAccess - storagePushConstant8",
    1000211000: "vulkanMemoryModel - -",
    1000225002: "subgroupSizeControl computeFullSubgroups",
    1000416000: "shaderSubgroupRotate shaderSubgroupRotateClustered",
    1000506000: "cooperativeMatrix -",
    1000574000: "maintenance8",
}
CORE = ("shaderInt16", "shaderInt64", "shaderFloat64")
COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
REQUIRE_FULL_SUBGROUPS = 2


class Features(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("next", ctypes.c_void_p), ("flags", ctypes.c_uint32 * 4))


def open_device(version, features, extensions):
    minor = int(version[-1])
    instance = vk.VkInstanceCreateInfo(
        pApplicationInfo=vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, minor, 0)),
        ppEnabledExtensionNames=None if minor else ["VK_KHR_get_physical_device_properties2"],
    )
    (adapter,) = vk.vkEnumeratePhysicalDevices(vk.vkCreateInstance(instance, None))
    chain, following = [], 0
    for type, members in STRUCTURES.items():
        if any(flags := tuple(each in features for each in members.split())):
            chain.append(Features(type, following, flags))
            following = ctypes.addressof(chain[-1])
    core = vk.VkPhysicalDeviceFeatures(**{each: each in features for each in CORE})
    queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])
    information = vk.VkDeviceCreateInfo(
        pNext=vk.ffi.cast("void *", following),
        pQueueCreateInfos=[queue],
        ppEnabledExtensionNames=extensions or None,
        pEnabledFeatures=core,
    )
    return vk.vkCreateDevice(adapter, information, None)


def layout_of(device, entry):
    numbers = [each["binding"] for each in entry["buffers"] + entry["globals"]]
    if entry["log_binding"] is not None:
        numbers.append(entry["log_binding"])
    storage = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
    bindings = [vk.VkDescriptorSetLayoutBinding(n, storage, 1, COMPUTE) for n in numbers]
    of_set = vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings)
    pushed = entry["push_constant_bytes"]
    information = vk.VkPipelineLayoutCreateInfo(
        pSetLayouts=[vk.vkCreateDescriptorSetLayout(device, of_set, None)],
        pPushConstantRanges=[vk.VkPushConstantRange(COMPUTE, 0, pushed)] if pushed else None,
    )
    return vk.vkCreatePipelineLayout(device, information, None)


def make_pipeline(device, binary, entry, features):
    code = vk.VkShaderModuleCreateInfo(codeSize=len(binary), pCode=binary)
    stage = vk.VkPipelineShaderStageCreateInfo(
        stage=COMPUTE, module=vk.vkCreateShaderModule(device, code, None), pName=entry["name"]
    )
    if entry["matrices"] and "computeFullSubgroups" in features:
        stage.flags = REQUIRE_FULL_SUBGROUPS
    size = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(
        requiredSubgroupSize=entry["subgroup_size"]
    )
    if "subgroupSizeControl" in features:
        stage.pNext = vk.ffi.addressof(size)
    information = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout_of(device, entry))
    vk.vkCreateComputePipelines(device, None, 1, [information], None)


def main(version, interface, shader):
    listed = json.loads(Path(interface).read_text())
    device = open_device(version, listed["features"], listed["device_extensions"])
    for entry in listed["entry_points"]:
        make_pipeline(device, Path(shader).read_bytes(), entry, listed["features"])


if __name__ == "__main__":
    main(*sys.argv[1:])
