"""Paths that a build names, and that lead elsewhere for that build alone."""
