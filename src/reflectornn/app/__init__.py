"""The app is a page to set up a fit, run it and read its result. It only edits an experiment file."""
