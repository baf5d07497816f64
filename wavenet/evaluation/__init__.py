"""Scoring trained models on a folder of audio, and showing the scores."""
