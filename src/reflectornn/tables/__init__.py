"""Turns the bytes of a file into labelled numbers. This package knows no physics."""
