"""Saving, loading and drawing results."""
