"""Follows an experiment as it happens. This package holds the sources, the run and the page."""
