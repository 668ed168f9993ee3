"""This package computes each state's error budget, and decides whether the state is trusted."""
