"""Properties of the form "it is read rightly, or refused"."""

from collections import Counter

from hypothesis import given, settings

from wavenet import InputError


def accepts_some_and_refuses_some(inputs, refusal=InputError, examples=50):
    """Runs a check on each input. Code that refused everything, or nothing, would fail."""

    def decorate(check):
        outcomes = Counter()

        @settings(max_examples=examples)
        @given(inputs)
        def attempt(value):
            try:
                check(value)
            except refusal:
                outcomes["refused"] += 1
            else:
                outcomes["accepted"] += 1

        def run():
            attempt()
            assert min(outcomes["accepted"], outcomes["refused"]) >= 3, outcomes

        return run

    return decorate
