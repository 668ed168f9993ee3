"""This package scores the methods on simulated runs, and repeats the paper's study."""
