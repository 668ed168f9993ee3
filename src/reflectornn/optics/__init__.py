"""Models materials, oscillators, stacks and their reflectance."""
