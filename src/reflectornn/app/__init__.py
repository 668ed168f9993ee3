"""A page in which to set up a fit, run it and read its result. All that it edits is an experiment file."""
