"""The network in TensorFlow. Start with `network.py`, which defines it."""
