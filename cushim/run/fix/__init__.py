"""`cushim run --fix`: provide, run, try and prove."""
