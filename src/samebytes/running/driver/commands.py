"""An open device: making its objects, and submitting commands."""

import time
from contextlib import ExitStack
from typing import Any

import vulkan as vk

from .discovery import Adapter

ON_DEVICE = vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
MAPPABLE = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT

_USAGE = (
    vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_SRC_BIT
    | vk.VK_BUFFER_USAGE_TRANSFER_DST_BIT
)
_ALL_WORK = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT


class Queue:
    """What it makes lasts until the `owner` that it is given is closed."""

    def __init__(self, adapter: Adapter) -> None:
        computes = [bool(each.queueFlags & vk.VK_QUEUE_COMPUTE_BIT) for each in adapter.families]
        family = computes.index(True)
        self._clock_bits = adapter.families[family].timestampValidBits
        self._tick = adapter.properties.limits.timestampPeriod * 1e-9
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=family, pQueuePriorities=[1.0])
        information = vk.VkDeviceCreateInfo(
            pNext=adapter.enabling(),
            pQueueCreateInfos=[queue],
            ppEnabledExtensionNames=adapter.extensions or None,
        )
        self.device = vk.vkCreateDevice(adapter.handle, information, None)
        self._queue = vk.vkGetDeviceQueue(self.device, family, 0)
        memory = vk.vkGetPhysicalDeviceMemoryProperties(adapter.handle)
        self._memories = [
            memory.memoryTypes[n].propertyFlags for n in range(memory.memoryTypeCount)
        ]
        self._own = ExitStack()
        self._pool = self.make(self._own, "CommandPool", queueFamilyIndex=family)
        timestamp = vk.VK_QUERY_TYPE_TIMESTAMP
        self._clock = self.make(self._own, "QueryPool", queryType=timestamp, queryCount=2)

    def make(self, owner: ExitStack, kind: str, **fields: Any) -> Any:
        information = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        made = getattr(vk, f"vkCreate{kind}")(self.device, information, None)
        owner.callback(getattr(vk, f"vkDestroy{kind}"), self.device, made, None)
        return made

    def buffer(self, owner: ExitStack, size: int, wanted: int) -> tuple[Any, Any]:
        """And its memory."""
        buffer = self.make(owner, "Buffer", size=size, usage=_USAGE)
        needs = vk.vkGetBufferMemoryRequirements(self.device, buffer)
        kinds = [n for n in range(len(self._memories)) if needs.memoryTypeBits >> n & 1]
        kind = next(n for n in kinds if self._memories[n] & wanted == wanted)
        allocation = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=kind)
        memory = vk.vkAllocateMemory(self.device, allocation, None)
        owner.callback(vk.vkFreeMemory, self.device, memory, None)
        vk.vkBindBufferMemory(self.device, buffer, memory, 0)
        return buffer, memory

    def submit(self, *steps: tuple[Any, ...]) -> float:
        """Each step is a `vkCmd` function and its arguments. All that comes later, on the host too,
        sees what they wrote. Return the seconds that they took."""
        allocation = vk.VkCommandBufferAllocateInfo(commandPool=self._pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self.device, allocation)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        for function, *arguments in self._timed(list(steps)):
            function(commands, *arguments)
        barrier = vk.VkMemoryBarrier(
            srcAccessMask=vk.VK_ACCESS_MEMORY_WRITE_BIT,
            dstAccessMask=vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT,
        )
        later = _ALL_WORK | vk.VK_PIPELINE_STAGE_HOST_BIT
        vk.vkCmdPipelineBarrier(commands, _ALL_WORK, later, 0, 1, [barrier], 0, None, 0, None)
        vk.vkEndCommandBuffer(commands)
        start = time.perf_counter()
        vk.vkQueueSubmit(self._queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
        vk.vkQueueWaitIdle(self._queue)
        seconds = time.perf_counter() - start
        vk.vkFreeCommandBuffers(self.device, self._pool, 1, [commands])
        return self._measured() if self._clock_bits else seconds

    def _timed(self, steps: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        """Only the last is timed. Those before it just bind."""
        if not self._clock_bits:
            return steps
        return [
            *steps[:-1],
            (vk.vkCmdResetQueryPool, self._clock, 0, 2),
            (vk.vkCmdWriteTimestamp, vk.VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, self._clock, 0),
            steps[-1],
            (vk.vkCmdWriteTimestamp, vk.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, self._clock, 1),
        ]

    def _measured(self) -> float:
        stamps = vk.ffi.new("uint64_t[2]")
        flags = vk.VK_QUERY_RESULT_64_BIT | vk.VK_QUERY_RESULT_WAIT_BIT
        vk.vkGetQueryPoolResults(self.device, self._clock, 0, 2, 16, stamps, 8, flags)
        return float((stamps[1] - stamps[0]) % (1 << self._clock_bits) * self._tick)
