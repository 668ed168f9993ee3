"""Reads spectra and materials from files, and converts the quantities that instruments record."""
