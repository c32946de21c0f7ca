"""From words to ops: declarations, instructions, and the structurizer."""
