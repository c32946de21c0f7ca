"""The process that talks to Vulkan. It imports nothing else of samebytes, so it starts quickly."""
