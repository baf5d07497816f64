"""From a folder of recordings to a seeded order of examples."""
