from wavenet.cli.main import run

run()
