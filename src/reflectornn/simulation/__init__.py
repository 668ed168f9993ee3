"""This package simulates random films, stacks and instruments, whose true optical constants are known."""
