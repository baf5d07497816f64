"""Runs and models on disk: storing, upgrading, ranking and describing them."""
