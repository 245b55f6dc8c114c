"""`python -m gpuped` is the `gpuped` command."""

from gpuped.cli import main

if __name__ == "__main__":
    main()
