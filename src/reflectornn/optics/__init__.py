"""Materials, oscillators, stacks and their reflectance."""
