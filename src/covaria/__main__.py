"""`python -m covaria` is the `covaria` command."""

from covaria.cli.main import run

run()
