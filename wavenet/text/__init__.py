"""From text to the conditions of a frame model: phones, their alignment, and their prosody."""
