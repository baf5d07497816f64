"""The phones of a text: as a voice gets them, and as espeak-ng gives them alone."""

import re
import subprocess

from wavenet.text.phones import PAUSE
from wavenet.text.reading import read_sentences
from wavenet.text.utterance import utterances


def said(text, language="en-us"):
    """Each sentence's utterance."""
    clauses = [each.clauses for each in read_sentences(text, language)]
    return list(filter(None, utterances(clauses, language)))


def our_phones(text, language="en-us"):
    return [phone for each in said(text, language) for phone in each.phones if phone != PAUSE]


def phones_alone(text, language="en-us"):
    words = ["espeak-ng", "-q", "-b", "1", "--ipa", "--sep=_", "-v", language]
    output = subprocess.run(words, input=f"{text}\n".encode(), capture_output=True, check=True)
    # Without changes of language, stress and tones, of which it spells the third as a vowel.
    bare = re.sub(r"\([\w-]+\)|(?<=[^_ˈˌ\s])ɜ(?=_|\s)|[ˈˌ\d-]", "", output.stdout.decode())
    return re.findall(r"[^\s_]+", bare)
