"""Finding the language of transcripts, and the words for which espeak-ng has no right phones."""

from __future__ import annotations

import logging
from typing import Sequence

import regex

from wavenet.errors import InputError, listing
from wavenet.text.characters import plain_characters, without_symbolic_letters
from wavenet.text.espeak import family_of, installed_languages, transcribe

log = logging.getLogger(__name__)

_CHARACTERS_TO_JUDGE_BY = 20_000
_SURE = 0.9  # The probability at which a language is taken without asking.
# Where espeak-ng's name differs from the identifier's, or its plain name is not the best choice.
_ESPEAK_NAMES = {"en": "en-us", "zh": "cmn-latn-pinyin", "no": "nb", "nn": "nb", "fr": "fr-fr"}
# It reads these letter by letter, with most vowels missing or wrong.
_MISREAD_LANGUAGES = {"he": "Hebrew", "my": "Burmese", "th": "Thai"}
_OTHER_WAYS = {
    "cmn": "Give --language cmn-latn-pinyin, which reads Chinese characters too.",
    "zh": "Give --language cmn-latn-pinyin, which reads Chinese characters too.",
    "ja": "Write the transcripts in kana, without kanji.",
}
# A modifier letter starts no word: Hawaiian's okina is part of a word in Latin letters.
_FOREIGN_WORD = regex.compile(r"(?!\p{Lm})(?:[^\P{L}\p{Latin}]\p{M}*+){1,40}")


def likely_languages(texts: Sequence[str]) -> tuple[list[str], bool]:
    """Return the likeliest of espeak-ng's languages, best first, and whether the first is sure."""
    from py3langid.langid import MODEL_FILE, LanguageIdentifier  # Late, as it is slow to load.

    # Its releases name the loader differently.
    load = getattr(LanguageIdentifier, "from_model_file", None)
    identifier = (load or LanguageIdentifier.from_pickled_model)(MODEL_FILE, norm_probs=True)
    distinct = list(dict.fromkeys(texts))
    every = sum(map(len, distinct)) // _CHARACTERS_TO_JUDGE_BY + 1
    ranked = identifier.rank(" ".join(distinct[::every]).lower())
    installed = installed_languages()
    names = [_ESPEAK_NAMES.get(code, code) for code, _ in ranked]
    is_sure = ranked[0][1] >= _SURE and names[0] in installed
    return [name for name in dict.fromkeys(names) if name in installed][:3], is_sure


def find_language(texts: Sequence[str], models_own: str | None, source: str) -> str:
    """Return the language of the texts. A trained model keeps its accent of that language."""
    likeliest, is_sure = likely_languages(texts)
    if models_own and family_of(likeliest[0]) == family_of(models_own):
        return models_own
    if not is_sure:
        raise InputError(
            f"cannot tell the language of the transcripts from {source}. They look most like "
            f"{listing(likeliest)}. Give it as --language. `espeak-ng --voices` lists the names."
        )
    return likeliest[0]


def warn_if_unlikely(language: str, texts: Sequence[str]) -> None:
    likeliest, is_sure = likely_languages(texts)
    named = _ESPEAK_NAMES.get(family_of(language), language)
    if is_sure and family_of(named) not in map(family_of, likeliest[:2]):
        log.warning(f"the transcripts look like {likeliest[0]}, but --language is {language}.")


def require_readable(language: str) -> None:
    name = _MISREAD_LANGUAGES.get(family_of(language))
    if name:
        raise InputError(
            f"espeak-ng gives wrong phones for {name} (--language {language}), so a voice cannot "
            "learn to read it. --wavenet_params voice learns from the recordings without text."
        )


def unreadable_words(texts: Sequence[str], language: str) -> list[str]:
    """Return a word of each text that espeak-ng can only spell or describe, or else "".

    It then changes to English, to say "Chinese letter" and the like. For a word in Latin letters,
    that change is right.
    """
    words = [_FOREIGN_WORD.findall(without_symbolic_letters(plain_characters(t))) for t in texts]
    distinct = list({word for own in words for word in own})
    spoken = transcribe(distinct, language) if distinct else []
    unreadable = {word for word, phones in zip(distinct, spoken) if "(en)" in phones or not phones}
    return [next((word for word in own if word in unreadable), "") for own in words]


def how_to_be_readable(language: str) -> str:
    return _OTHER_WAYS.get(family_of(language), "Check --language, and the transcripts' alphabet.")
