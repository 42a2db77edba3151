"""A build's environment: its folder of shims, its variables, and the shells' words for them."""
