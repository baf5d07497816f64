"""From a folder of audio files to a seeded order of chunks."""
