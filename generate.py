"""The same as `wavenet generate`."""

from wavenet.cli.main import run

if __name__ == "__main__":
    run("generate")
