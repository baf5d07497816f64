"""Frames of local conditioning, and the filters derived from them."""
