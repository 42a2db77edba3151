"""The `cushim` command. Nothing that a compile loads imports this package."""
