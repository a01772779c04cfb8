"""`python -m tmjoa`."""

from tmjoa.cli.main import main

main()
