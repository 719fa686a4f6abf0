"""``python -m shiftmatch`` is the ``shiftmatch`` command."""

from shiftmatch.cli import main

if __name__ == "__main__":
    main()
