"""Saves, loads and draws results."""
