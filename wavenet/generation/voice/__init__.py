"""A voice: a front end, an acoustic model and a vocoder. `voice.py` puts them together."""
