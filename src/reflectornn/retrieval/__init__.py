"""This package finds n and k from spectra: it fits the first state, then tracks the later ones."""
