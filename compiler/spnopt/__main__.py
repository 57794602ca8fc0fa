"""`python -m spnopt` is the `spnopt` command."""

import sys

from spnopt.cli.app import main

if __name__ == "__main__":
    sys.exit(main())
