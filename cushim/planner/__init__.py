"""One call to a shim, from the quick look to the reply."""
