"""Random films, stacks and instruments, with their true optical constants."""
