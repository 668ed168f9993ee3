"""Spectra and materials from files, and the quantities that instruments record."""
