"""What a Vulkan device has, and how a host calls a kernel on one.

In: a version and features. Out: the legal ops and types, limits, and the records of an interface.
It imports nothing else of `lowering`.
"""
