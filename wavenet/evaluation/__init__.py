"""Ranking runs, describing models, and scoring them side by side."""
