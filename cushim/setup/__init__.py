"""Putting the shims in place: their folder, the variables that builds consult, and the shells."""
