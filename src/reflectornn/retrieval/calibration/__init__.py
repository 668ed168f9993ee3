"""Fits the stack, the instrument and the film to the first state."""
