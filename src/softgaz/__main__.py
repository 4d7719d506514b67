"""`python -m softgaz`."""

from softgaz.cli import main

main()
