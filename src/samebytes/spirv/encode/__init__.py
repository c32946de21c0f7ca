"""From ops back to words, blocks, merge instructions and phis."""
