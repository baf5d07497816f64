"""Decoding, writing and pure signal functions."""
