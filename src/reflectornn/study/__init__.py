"""Reruns the paper's study, and reports its numbers beside ours."""
