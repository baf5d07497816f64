"""Generating from a stored model: `wavenet.load`, and the files of `wavenet generate`."""
