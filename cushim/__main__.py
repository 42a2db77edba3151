"""`python -m cushim` is the `cushim` command."""

from cushim.cli.main import main

main()
