"""`python -m drop7` is the `drop7` command."""

from drop7.cli.main import main

main()
