"""Written by tools/generate_facts.py. As bytecode, a table needs no parsing."""

DIALECTS = ['affine', 'amdgpu', 'amx', 'arith', 'arm_sve', 'bufferization', 'builtin', 'cf', 'chlo', 'complex', 'func', 'gpu', 'index', 'linalg', 'llvm', 'math', 'memref', 'ml_program', 'nvgpu', 'nvvm', 'quant', 'rocdl', 'scf', 'sdy', 'shape', 'spirv', 'spv', 'stablehlo', 'tensor', 'tosa', 'tt', 'ttg', 'ttng', 'ub', 'vector', 'xegpu']
