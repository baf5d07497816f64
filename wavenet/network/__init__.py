"""The parts of `WaveNetModel`'s graph."""
