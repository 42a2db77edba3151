"""The repairs: small functions from facts to findings, one file for each family."""
