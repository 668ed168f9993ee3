"""Bytes to labelled numbers. No physics."""
