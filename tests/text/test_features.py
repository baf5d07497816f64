"""The numbers that a stored voice has learnt from. To change one, raise `FEATURES_VERSION`."""

import numpy as np
import pytest

from wavenet.config.params_file import read_params
from wavenet.errors import InputError
from wavenet.features.pitch import harmonic_ripple
from wavenet.runs.stored_model import read_model
from wavenet.text.front_end import FEATURES_VERSION, FrontEnd
from wavenet.text.phones import phone_features
from wavenet.text.utterance import Clause, utterances

# Those of phones, contexts and ripple hold for every version. The others follow kathleen's prosody.
PINNED = {
    2: {
        "phones": -0.537,
        "contexts": -46.884,
        "durations": 26.265,
        "pitch": 110.856,
        "conditions": -11.577,
        "ripple": 7.893,
    }
}


def checksum(values):
    return float(np.ravel(values) @ np.random.RandomState(0).normal(size=np.size(values)))


def features(front_end):
    (utterance,) = utterances([[Clause("No judge", ","), Clause("is he there", "?")]], "en-us")
    delivery = front_end.prosody.deliver(utterance, front_end.prosody.habits({0: 1}), speed=1.0)
    phones = ["_", "p", "dʒ", "ŋ", "ɹ", "aɪ", "uː", "ɚ", "ɑ̃", "tʲ"]
    return {
        "phones": [phone_features(phone) for phone in phones],
        "contexts": utterance.contexts(),
        "durations": delivery.durations,
        "pitch": delivery.log_pitch,
        "conditions": delivery.conditions().of(),
        "ripple": harmonic_ripple(np.log([70, 130, 400]), read_params("tts").params.mel_settings),
    }


def test_each_feature_is_what_stored_voices_were_trained_on(espeak):
    found = features(FrontEnd.from_tensors(read_model("kathleen").front_end))
    sums = {name: checksum(values) for name, values in found.items()}
    assert sums == pytest.approx(PINNED[FEATURES_VERSION], abs=0.01)


def test_a_voice_with_other_features_is_refused():
    front_end = FrontEnd.from_tensors(read_model("kathleen").front_end)
    with pytest.raises(InputError, match="version 99 of the phones' features"):
        FrontEnd.from_tensors(front_end._replace(features_version=99).as_tensors())
