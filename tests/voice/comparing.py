import numpy as np

from wavenet.audio.mel import log_mels
from wavenet.config.mel_formats import MEL_FORMATS


def assert_sound_alike(exported, own):
    """Piper scales each sentence, adds a pause after it, and draws other noise."""
    assert 0.2 < (len(exported) - len(own)) / 22_050 < 0.3
    mels = [
        log_mels([a[: len(own)] / a[: len(own)].std()], MEL_FORMATS["hifigan"])
        for a in (exported, own)
    ]
    is_loud = mels[1] > mels[1].max() - 6
    assert np.abs(mels[0] - mels[1])[is_loud].mean() < 0.15
