"""`python -m codemixed`."""

from codemixed.cli import main

main()
