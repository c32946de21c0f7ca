"""Running compute shaders on a Vulkan driver. Reads pickled jobs, and writes their results.

This is a process of its own, because a driver may crash, and brings its own C++ library.
"""

import pickle
import struct
import sys
import time

import vulkan as vk

STORAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
MAPPABLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT


class Device:
    def __init__(self):
        application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 3, 0))
        instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
        physical = vk.vkEnumeratePhysicalDevices(instance)[0]
        overlays = vk.VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR()
        newer = vk.VkPhysicalDeviceVulkan12Features(pNext=overlays)
        older = vk.VkPhysicalDeviceVulkan11Features(pNext=newer)
        features = vk.VkPhysicalDeviceFeatures2(pNext=older)
        vk.vkGetPhysicalDeviceFeatures2(physical, features)
        assert overlays.workgroupMemoryExplicitLayout
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])
        information = vk.VkDeviceCreateInfo(
            pNext=features,
            pQueueCreateInfos=[queue],
            ppEnabledExtensionNames=["VK_KHR_workgroup_memory_explicit_layout"],
        )
        self.device = vk.vkCreateDevice(physical, information, None)
        self.queue = vk.vkGetDeviceQueue(self.device, 0, 0)
        self.pool = vk.vkCreateCommandPool(self.device, vk.VkCommandPoolCreateInfo(), None)
        memory = vk.vkGetPhysicalDeviceMemoryProperties(physical)
        kinds = [memory.memoryTypes[n].propertyFlags for n in range(memory.memoryTypeCount)]
        self.memory_type = next(n for n, flags in enumerate(kinds) if flags & MAPPABLE == MAPPABLE)

    def buffer(self, data):
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
        buffer = vk.vkCreateBuffer(
            self.device, vk.VkBufferCreateInfo(size=len(data), usage=usage), None
        )
        size = vk.vkGetBufferMemoryRequirements(self.device, buffer).size
        allocation = vk.VkMemoryAllocateInfo(allocationSize=size, memoryTypeIndex=self.memory_type)
        memory = vk.vkAllocateMemory(self.device, allocation, None)
        vk.vkBindBufferMemory(self.device, buffer, memory, 0)
        mapped = vk.vkMapMemory(self.device, memory, 0, len(data), 0)
        mapped[:] = data
        return buffer, mapped

    def descriptors(self, buffers):
        device, count = self.device, len(buffers)
        bindings = [vk.VkDescriptorSetLayoutBinding(n, STORAGE, 1, COMPUTE) for n in range(count)]
        layout = vk.vkCreateDescriptorSetLayout(
            device, vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings), None
        )
        sizes = [vk.VkDescriptorPoolSize(STORAGE, count)]
        pool = vk.vkCreateDescriptorPool(
            device, vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes), None
        )
        allocation = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
        chosen = vk.vkAllocateDescriptorSets(device, allocation)[0]
        for number, (buffer, mapped) in enumerate(buffers):
            whole = [vk.VkDescriptorBufferInfo(buffer, 0, len(mapped))]
            write = vk.VkWriteDescriptorSet(
                dstSet=chosen,
                dstBinding=number,
                descriptorType=STORAGE,
                descriptorCount=1,
                pBufferInfo=whole,
            )
            vk.vkUpdateDescriptorSets(device, 1, [write], 0, None)
        return layout, chosen

    def pipeline(self, job, set_layout):
        device, binary, constants = self.device, job["binary"], job["constants"]
        ranges = [vk.VkPushConstantRange(COMPUTE, 0, 128)]
        layout = vk.vkCreatePipelineLayout(
            device,
            vk.VkPipelineLayoutCreateInfo(pSetLayouts=[set_layout], pPushConstantRanges=ranges),
            None,
        )
        module = vk.vkCreateShaderModule(
            device, vk.VkShaderModuleCreateInfo(codeSize=len(binary), pCode=binary), None
        )
        data = vk.ffi.from_buffer(struct.pack(f"<{len(constants)}i", *constants.values()))
        entries = [vk.VkSpecializationMapEntry(id, 4 * n, 4) for n, id in enumerate(constants)]
        specialization = (
            vk.VkSpecializationInfo(pMapEntries=entries, dataSize=len(data), pData=data)
            if constants
            else None
        )
        stage = vk.VkPipelineShaderStageCreateInfo(
            stage=COMPUTE, module=module, pName=job["entry"], pSpecializationInfo=specialization
        )
        information = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        return layout, vk.vkCreateComputePipelines(device, None, 1, [information], None)[0]

    def run(self, job):
        """The buffers afterwards, and the seconds that the fastest dispatch took."""
        buffers = [self.buffer(data) for data in job["buffers"]]
        set_layout, descriptors = self.descriptors(buffers)
        layout, pipeline = self.pipeline(job, set_layout)
        allocation = vk.VkCommandBufferAllocateInfo(commandPool=self.pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self.device, allocation)[0]
        point = vk.VK_PIPELINE_BIND_POINT_COMPUTE
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        vk.vkCmdBindPipeline(commands, point, pipeline)
        vk.vkCmdBindDescriptorSets(commands, point, layout, 0, 1, [descriptors], 0, None)
        if pushed := job["pushed"]:
            vk.vkCmdPushConstants(
                commands, layout, COMPUTE, 0, len(pushed), vk.ffi.from_buffer(pushed)
            )
        vk.vkCmdDispatch(commands, *job["groups"])
        vk.vkEndCommandBuffer(commands)
        times = []
        for _ in range(job["rounds"]):
            start = time.perf_counter()
            vk.vkQueueSubmit(self.queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
            vk.vkQueueWaitIdle(self.queue)
            times.append(time.perf_counter() - start)
        vk.vkDestroyPipeline(self.device, pipeline, None)
        return [bytes(mapped) for _, mapped in buffers], min(times)


if __name__ == "__main__":
    device = Device()
    pickle.dump([device.run(job) for job in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
