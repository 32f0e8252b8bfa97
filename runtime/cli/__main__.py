"""`python -m jink.runtime.cli` is `jink`."""

from .main import main

if __name__ == "__main__":
    main()
