"""SPIR-V binaries in and out. docs/spirv.md describes the `spv` dialect."""
