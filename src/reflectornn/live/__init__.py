"""Following an experiment as it happens: sources, the run, and the page."""
