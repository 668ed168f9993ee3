"""The starting state of a film that several channels see."""
