"""The same as `wavenet train`."""

from wavenet.cli.main import run

if __name__ == "__main__":
    run("train")
