"""`python -m qjax` is the `qjax` command."""

from qjax.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
