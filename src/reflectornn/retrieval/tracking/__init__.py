"""Follows the film from state to state."""
