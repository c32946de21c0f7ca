"""What can be asked of a device. Buffers are in its own memory, so that a time is a fair one."""

import struct
from contextlib import ExitStack
from itertools import count
from typing import Any

import vulkan as vk

from .commands import MAPPABLE, ON_DEVICE, Queue

_STORAGE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
_COMPUTE = vk.VK_SHADER_STAGE_COMPUTE_BIT
_POINT = vk.VK_PIPELINE_BIND_POINT_COMPUTE
_REQUIRE_FULL_SUBGROUPS = 2
_WHOLE = (1 << 64) - 1
_PIPELINES_KEPT = 64  # A host's loop launches the same few again and again.


class Jobs:
    """Each public method is a request. A buffer is known by the number that `allocate` gives."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._numbers = count()
        self._buffers: dict[int, Any] = {}
        self._owners: dict[int, ExitStack] = {}
        self._pipelines: dict[object, _Pipeline] = {}  # The latest last.

    def allocate(self, size: int) -> int:
        """It starts as zeros."""
        with ExitStack() as owner:
            buffer, _ = self._queue.buffer(owner, max(4, size + -size % 4), ON_DEVICE)
            self._queue.submit((vk.vkCmdFillBuffer, buffer, 0, _WHOLE, 0))
            number = next(self._numbers)
            self._buffers[number], self._owners[number] = buffer, owner.pop_all()
        return number

    def free(self, number: int) -> None:
        del self._buffers[number]
        self._owners.pop(number).close()

    def write(self, number: int, data: bytes) -> None:
        with ExitStack() as owner:
            if data:
                staged, mapped = self._staging(owner, len(data))
                mapped[:] = data
                self._copy(staged, self._buffers[number], struct.pack("3Q", 0, 0, len(data)))

    def read(self, number: int, size: int) -> bytes:
        if not size:
            return b""
        with ExitStack() as owner:
            staged, mapped = self._staging(owner, size)
            self._copy(self._buffers[number], staged, struct.pack("3Q", 0, 0, size))
            return bytes(mapped[:])

    def copy(self, source: int, target: int, regions: bytes) -> float:
        """`regions` is an array of `VkBufferCopy`. Return the seconds that it took."""
        return self._copy(self._buffers[source], self._buffers[target], regions)

    def dispatch(self, job: dict[str, Any]) -> float:
        """`job` has the fields of a `Dispatch`, with a buffer's number for each binding."""
        pipeline, pushed = self._pipeline_for(job), job["pushed"]
        with ExitStack() as owner:
            sets = [
                self._descriptor_set(owner, layout, _in_set(job["bindings"], number))
                for number, layout in enumerate(pipeline.set_layouts)
            ]
            steps: list[tuple[Any, ...]] = [
                (vk.vkCmdBindPipeline, _POINT, pipeline.handle),
                (vk.vkCmdBindDescriptorSets, _POINT, pipeline.layout, 0, len(sets), sets, 0, None),
            ]
            if pushed:
                data = vk.ffi.from_buffer(pushed)
                steps.append(
                    (vk.vkCmdPushConstants, pipeline.layout, _COMPUTE, 0, len(pushed), data)
                )
            return self._queue.submit(*steps, (vk.vkCmdDispatch, *job["groups"]))

    def _staging(self, owner: ExitStack, size: int) -> tuple[Any, Any]:
        buffer, memory = self._queue.buffer(owner, size, MAPPABLE)
        return buffer, vk.vkMapMemory(self._queue.device, memory, 0, size, 0)

    def _copy(self, source: Any, target: Any, regions: bytes) -> float:
        listed = vk.ffi.from_buffer("VkBufferCopy[]", regions)
        return self._queue.submit((vk.lib.vkCmdCopyBuffer, source, target, len(listed), listed))

    def _pipeline_for(self, job: dict[str, Any]) -> "_Pipeline":
        shape = {"bindings": sorted(job["bindings"]), "pushed": len(job["pushed"]), "groups": 0}
        key = repr(job | shape | {"binary": 0}), job["binary"]
        is_known = key in self._pipelines
        self._pipelines[key] = self._pipelines.pop(key) if is_known else _Pipeline(self._queue, job)
        if len(self._pipelines) > _PIPELINES_KEPT:
            self._pipelines.pop(next(iter(self._pipelines))).owner.close()
        return self._pipelines[key]

    def _descriptor_set(self, owner: ExitStack, layout: Any, bound: dict[int, int]) -> Any:
        sizes = [vk.VkDescriptorPoolSize(_STORAGE, max(1, len(bound)))]
        pool = self._queue.make(owner, "DescriptorPool", maxSets=1, pPoolSizes=sizes)
        allocation = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
        chosen = vk.vkAllocateDescriptorSets(self._queue.device, allocation)[0]
        for binding, number in bound.items():
            write = vk.VkWriteDescriptorSet(
                dstSet=chosen,
                dstBinding=binding,
                descriptorType=_STORAGE,
                descriptorCount=1,
                pBufferInfo=[vk.VkDescriptorBufferInfo(self._buffers[number], 0, _WHOLE)],
            )
            vk.vkUpdateDescriptorSets(self._queue.device, 1, [write], 0, None)
        return chosen


class _Pipeline:
    def __init__(self, queue: Queue, job: dict[str, Any]) -> None:
        with ExitStack() as owner:
            self.set_layouts = []
            for number in range(1 + max([each for each, _ in job["bindings"]], default=0)):
                bound = _in_set(job["bindings"], number)
                listed = [vk.VkDescriptorSetLayoutBinding(n, _STORAGE, 1, _COMPUTE) for n in bound]
                layout = queue.make(owner, "DescriptorSetLayout", pBindings=listed or None)
                self.set_layouts.append(layout)
            pushed = vk.VkPushConstantRange(_COMPUTE, 0, max(128, len(job["pushed"])))
            self.layout = queue.make(
                owner, "PipelineLayout", pSetLayouts=self.set_layouts, pPushConstantRanges=[pushed]
            )
            binary = job["binary"]
            module = queue.make(owner, "ShaderModule", codeSize=len(binary), pCode=binary)
            stage = _stage(job, module)  # It keeps alive what its copy in the next points to.
            information = vk.VkComputePipelineCreateInfo(stage=stage, layout=self.layout)
            self.handle = vk.vkCreateComputePipelines(queue.device, None, 1, [information], None)[0]
            owner.callback(vk.vkDestroyPipeline, queue.device, self.handle, None)
            self.owner = owner.pop_all()


def _stage(job: dict[str, Any], module: Any) -> Any:
    constants, size = job["constants"], job["subgroup_size"]
    data = vk.ffi.from_buffer(struct.pack(f"<{len(constants)}i", *constants.values()))
    entries = [vk.VkSpecializationMapEntry(id, 4 * n, 4) for n, id in enumerate(constants)]
    return vk.VkPipelineShaderStageCreateInfo(
        pNext=vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo(requiredSubgroupSize=size)
        if size
        else None,
        flags=_REQUIRE_FULL_SUBGROUPS if job["has_full_subgroups"] else 0,
        stage=_COMPUTE,
        module=module,
        pName=vk.ffi.new("char[]", job["entry"].encode(errors="surrogateescape")),
        pSpecializationInfo=vk.VkSpecializationInfo(
            pMapEntries=entries, dataSize=len(data), pData=data
        )
        if constants
        else None,
    )


def _in_set(bindings: dict[tuple[int, int], int], number: int) -> dict[int, int]:
    return {binding: buffer for (each, binding), buffer in bindings.items() if each == number}
