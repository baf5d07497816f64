"""Frames of local conditioning, and a vocoder's pitch, excitation and refinement."""
