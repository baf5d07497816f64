"""Spreading a step over cores, cards and machines."""
