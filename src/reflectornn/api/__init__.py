"""The public verbs. They turn names, paths, text and raw arrays into the objects below them."""
