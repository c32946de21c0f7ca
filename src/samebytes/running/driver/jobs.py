"""Running one job. Its buffers are in the device's own memory, so that its time is a fair one."""

import struct
import time
from contextlib import ExitStack
from typing import Any

import vulkan as vk

from .discovery import Adapter

_STORAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
_COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE
_MAPPABLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)
_REQUIRE_FULL_SUBGROUPS = 2
_ALL_WORK = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT


class Queue:
    def __init__(self, adapter: Adapter) -> None:
        computes = [bool(each.queueFlags & vk.VK_QUEUE_COMPUTE_BIT) for each in adapter.families]
        self._family = computes.index(True)
        self._clock_bits = adapter.families[self._family].timestampValidBits
        self._tick = adapter.properties.limits.timestampPeriod * 1e-9
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=self._family, pQueuePriorities=[1.0])
        information = vk.VkDeviceCreateInfo(
            pNext=adapter.enabling(),
            pQueueCreateInfos=[queue],
            ppEnabledExtensionNames=adapter.extensions or None,
        )
        self._device = vk.vkCreateDevice(adapter.handle, information, None)
        self._queue = vk.vkGetDeviceQueue(self._device, self._family, 0)
        memory = vk.vkGetPhysicalDeviceMemoryProperties(adapter.handle)
        self._memories = [
            memory.memoryTypes[n].propertyFlags for n in range(memory.memoryTypeCount)
        ]
        self._made = ExitStack()

    def run(self, job: dict[str, Any]) -> tuple[list[bytes], float]:
        """`job` has the fields of a `Dispatch`."""
        with self._made:
            sizes = [max(4, len(each) + -len(each) % 4) for each in job["buffers"]]
            own = [self._buffer(n, vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)[0] for n in sizes]
            staged = [self._buffer(size, _MAPPABLE) for size in sizes]
            mapped = [
                vk.vkMapMemory(self._device, memory, 0, size, 0)
                for (_, memory), size in zip(staged, sizes, strict=True)
            ]
            for memory, data in zip(mapped, job["buffers"], strict=True):
                memory[:] = data.ljust(len(memory), b"\0")
            pairs = list(zip([buffer for buffer, _ in staged], own, sizes, strict=True))
            pool = self._make("CommandPool", queueFamilyIndex=self._family)
            clock = self._make("QueryPool", queryType=vk.VK_QUERY_TYPE_TIMESTAMP, queryCount=2)
            upload = self._copying(pool, pairs)
            download = self._copying(pool, [(b, a, size) for a, b, size in pairs])
            work = self._dispatching(pool, job, own, clock)
            times = []
            for _ in range(job["rounds"]):
                self._submit(upload)
                seconds = self._submit(work)
                times.append(self._measured(clock) if self._clock_bits else seconds)
            self._submit(download)
            return [m[: len(d)] for m, d in zip(mapped, job["buffers"], strict=True)], min(times)

    def _make(self, kind: str, **fields: Any) -> Any:
        """It lasts until the job ends."""
        information = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        made = getattr(vk, f"vkCreate{kind}")(self._device, information, None)
        self._made.callback(getattr(vk, f"vkDestroy{kind}"), self._device, made, None)
        return made

    def _buffer(self, size: int, wanted: int) -> tuple[Any, Any]:
        buffer = self._make("Buffer", size=size, usage=_USAGE)
        needs = vk.vkGetBufferMemoryRequirements(self._device, buffer)
        kinds = [n for n in range(len(self._memories)) if needs.memoryTypeBits >> n & 1]
        kind = next(n for n in kinds if self._memories[n] & wanted == wanted)
        allocation = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=kind)
        memory = vk.vkAllocateMemory(self._device, allocation, None)
        self._made.callback(vk.vkFreeMemory, self._device, memory, None)
        vk.vkBindBufferMemory(self._device, buffer, memory, 0)
        return buffer, memory

    def _descriptors(self, bound: dict[int, Any]) -> tuple[Any, Any]:
        """The layout of a set, and the set."""
        bindings = [vk.VkDescriptorSetLayoutBinding(n, _STORAGE, 1, _COMPUTE) for n in bound]
        layout = self._make("DescriptorSetLayout", pBindings=bindings or None)
        sizes = [vk.VkDescriptorPoolSize(_STORAGE, max(1, len(bound)))]
        pool = self._make("DescriptorPool", maxSets=1, pPoolSizes=sizes)
        allocation = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
        chosen = vk.vkAllocateDescriptorSets(self._device, allocation)[0]
        for number, buffer in bound.items():
            write = vk.VkWriteDescriptorSet(
                dstSet=chosen,
                dstBinding=number,
                descriptorType=_STORAGE,
                descriptorCount=1,
                pBufferInfo=[vk.VkDescriptorBufferInfo(buffer, 0, (1 << 64) - 1)],
            )
            vk.vkUpdateDescriptorSets(self._device, 1, [write], 0, None)
        return layout, chosen

    def _pipeline(self, job: dict[str, Any], layout: Any) -> Any:
        constants, size = job["constants"], job["subgroup_size"]
        data = vk.ffi.from_buffer(struct.pack(f"<{len(constants)}i", *constants.values()))
        entries = [vk.VkSpecializationMapEntry(id, 4 * n, 4) for n, id in enumerate(constants)]
        stage = vk.VkPipelineShaderStageCreateInfo(
            pNext=vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=size)
            if size
            else None,
            flags=_REQUIRE_FULL_SUBGROUPS * job["has_full_subgroups"],
            stage=_COMPUTE,
            module=self._make("ShaderModule", codeSize=len(job["binary"]), pCode=job["binary"]),
            pName=vk.ffi.new("char[]", job["entry"].encode(errors="surrogateescape")),
            pSpecializationInfo=vk.VkSpecializationInfo(
                pMapEntries=entries, dataSize=len(data), pData=data
            )
            if constants
            else None,
        )
        information = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        pipeline = vk.vkCreateComputePipelines(self._device, None, 1, [information], None)[0]
        self._made.callback(vk.vkDestroyPipeline, self._device, pipeline, None)
        return pipeline

    def _dispatching(self, pool: Any, job: dict[str, Any], buffers: list[Any], clock: Any) -> Any:
        bindings, pushed = job["bindings"], job["pushed"]
        sets = [
            self._descriptors({b: buffers[n] for (s, b), n in bindings.items() if s == number})
            for number in range(1 + max([s for s, _ in bindings], default=0))
        ]
        layout = self._make(
            "PipelineLayout",
            pSetLayouts=[each for each, _ in sets],
            pPushConstantRanges=[vk.VkPushConstantRange(_COMPUTE, 0, max(128, len(pushed)))],
        )
        commands = self._begun(pool)
        vk.vkCmdBindPipeline(commands, _POINT, self._pipeline(job, layout))
        vk.vkCmdBindDescriptorSets(
            commands, _POINT, layout, 0, len(sets), [s for _, s in sets], 0, None
        )
        if pushed:
            vk.vkCmdPushConstants(
                commands, layout, _COMPUTE, 0, len(pushed), vk.ffi.from_buffer(pushed)
            )
        if self._clock_bits:
            vk.vkCmdResetQueryPool(commands, clock, 0, 2)
            vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, clock, 0)
        vk.vkCmdDispatch(commands, *job["groups"])
        if self._clock_bits:
            vk.vkCmdWriteTimestamp(commands, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, clock, 1)
        return _ended(commands)

    def _copying(self, pool: Any, copies: list[tuple[Any, Any, int]]) -> Any:
        commands = self._begun(pool)
        for source, target, size in copies:
            vk.vkCmdCopyBuffer(commands, source, target, 1, [vk.VkBufferCopy(0, 0, size)])
        return _ended(commands)

    def _begun(self, pool: Any) -> Any:
        allocation = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self._device, allocation)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        return commands

    def _submit(self, commands: Any) -> float:
        start = time.perf_counter()
        vk.vkQueueSubmit(self._queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
        vk.vkQueueWaitIdle(self._queue)
        return time.perf_counter() - start

    def _measured(self, clock: Any) -> float:
        stamps, flags = (
            vk.ffi.new("uint64_t[2]"),
            vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT,
        )
        vk.vkGetQueryPoolResults(self._device, clock, 0, 2, 16, stamps, 8, flags)
        return float((stamps[1] - stamps[0]) % (1 << self._clock_bits) * self._tick)


def _ended(commands: Any) -> Any:
    """All that comes later, on the host too, sees what it wrote."""
    barrier = vk.VkMemoryBarrier(
        srcAccessMask=vk.VK_ACCESS_MEMORY_WRITE_BIT,
        dstAccessMask=vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT,
    )
    later = _ALL_WORK | vk.VK_PIPELINE_STAGE_HOST_BIT
    vk.vkCmdPipelineBarrier(commands, _ALL_WORK, later, 0, 1, [barrier], 0, None, 0, None)
    vk.vkEndCommandBuffer(commands)
    return commands
