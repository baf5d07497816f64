"""Runs and models on disk: their directories, checkpoints, exports, metrics and upgrades."""
