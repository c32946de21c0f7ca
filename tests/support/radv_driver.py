"""Compiling compute shaders with RADV, for a GPU that need not be there.

Reads pickled jobs, and writes the driver's statistics for each, or None where it failed. They run
in a child, because a driver may crash.
"""

import json
import os
import pickle
import struct
import sys
import tempfile

import vulkan as vk

COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT


def open_device():
    application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 3, 0))
    instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
    reporting = vk.VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR(
        pipelineExecutableInfo=True
    )
    information = vk.VkDeviceCreateInfo(
        pNext=reporting,
        pQueueCreateInfos=[vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])],
        ppEnabledExtensionNames=["VK_KHR_pipeline_executable_properties"],
    )
    return vk.vkCreateDevice(vk.vkEnumeratePhysicalDevices(instance)[0], information, None)


def pipeline_layout(device, descriptors):
    """`descriptors` has the type and the count at each set and binding."""
    layouts = []
    for number in range(1 + max([each[0] for each in descriptors], default=0)):
        bindings = [
            vk.VkDescriptorSetLayoutBinding(
                binding, getattr(vk, f"VK_DESCRIPTOR_TYPE_{type}"), count, COMPUTE
            )
            for (in_set, binding), (type, count) in descriptors.items()
            if in_set == number
        ]
        information = vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings or None)
        layouts.append(vk.vkCreateDescriptorSetLayout(device, information, None))
    information = vk.VkPipelineLayoutCreateInfo(
        pSetLayouts=layouts, pPushConstantRanges=[vk.VkPushConstantRange(COMPUTE, 0, 256)]
    )
    return vk.vkCreatePipelineLayout(device, information, None)


def statistics(device, binary, entry, constants, descriptors):
    module = vk.vkCreateShaderModule(
        device, vk.VkShaderModuleCreateInfo(codeSize=len(binary), pCode=binary), None
    )
    data = struct.pack(f"{len(constants) + 1}I", *constants.values(), 0)
    entries = [vk.VkSpecializationMapEntry(id, 4 * n, 4) for n, id in enumerate(constants)]
    specialization = vk.VkSpecializationInfo(
        pMapEntries=entries or None, dataSize=len(data), pData=vk.ffi.from_buffer(data)
    )
    stage = vk.VkPipelineShaderStageCreateInfo(
        stage=COMPUTE, module=module, pName=entry, pSpecializationInfo=specialization
    )
    information = vk.VkComputePipelineCreateInfo(
        flags=vk.VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR,
        stage=stage,
        layout=pipeline_layout(device, descriptors),
    )
    pipeline = vk.vkCreateComputePipelines(device, vk.VK_NULL_HANDLE, 1, [information], None)[0]
    count, found = vk.ffi.new("uint32_t*", 64), vk.ffi.new("VkPipelineExecutableStatisticKHR[64]")
    for each in found:
        each.sType = vk.VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR
    address = vk.lib.vkGetDeviceProcAddr(device, b"vkGetPipelineExecutableStatisticsKHR")
    ask = vk.ffi.cast("PFN_vkGetPipelineExecutableStatisticsKHR", address)
    executable = vk.VkPipelineExecutableInfoKHR(pipeline=pipeline, executableIndex=0)
    ask(device, vk.ffi.addressof(executable), count, found)
    return {vk.ffi.string(each.name).decode(): each.value.u64 for each in found[0 : count[0]]}


def until_a_crash(jobs):
    """The answers to the first of `jobs`, from a child. That to the last is None if it crashed."""
    with tempfile.TemporaryFile(buffering=0) as file:
        if os.fork() == 0:
            try:
                device = open_device()
                for job in jobs:
                    file.write(json.dumps(statistics(device, *job)).encode() + b"\n")
            except Exception as error:
                print(repr(error), file=sys.stderr, flush=True)
            os._exit(0)
        os.wait()
        file.seek(0)
        return [*map(json.loads, file.read().splitlines()), None][: len(jobs)]


if __name__ == "__main__":
    all_jobs, answers = pickle.load(sys.stdin.buffer), []
    while len(answers) < len(all_jobs):
        answers += until_a_crash(all_jobs[len(answers) :])
    pickle.dump(answers, sys.stdout.buffer)
