"""The parameters of the local condition, and of the mel frames that a model takes or predicts."""

from __future__ import annotations

from dataclasses import dataclass

from wavenet.config.checks import boolean, language_code, one_of, real, whole
from wavenet.config.mel_formats import MEL_FORMAT_NAMES, OWN
from wavenet.config.settings import setting

MAX_REFINEMENTS = 256
TEXT_CHANNELS = 235  # Of `Delivery.conditions` in `text/utterance.py`.


@dataclass(frozen=True)
class ConditionParams:
    sample_rate: int = setting(16000, whole(100, 768_000))
    local_condition: str = setting("none", one_of("none", "mel", "npy", "text"))
    lc_channels: int = setting(80, whole(1, 4_096))
    lc_hidden_channels: int = setting(128, whole(1, 4_096))
    lc_filter_width: int = setting(5, whole(1, 63))
    language: str = setting("en-us", language_code)

    # How mels are computed.
    mel_format: str = setting(OWN, one_of(*MEL_FORMAT_NAMES))
    hop_length: int = setting(200, whole(1, 16_384))
    window_length: int = setting(800, whole(4, 16_384))
    fft_size: int = setting(1024, whole(4, 16_384))
    mel_fmin: float = setting(0.0, real(0, 384_000))
    mel_fmax: float = setting(0.0, real(0, 384_000))  # 0 is half the sample rate.

    # What a vocoder derives from its mels.
    lpc_order: int = setting(0, whole(0, 128))
    fill_high_band: bool = setting(False, boolean)
    mel_pitch: bool = setting(False, boolean)
    voiced_temperature: float = setting(1.0, real(0, 2))
    refine: int = setting(0, whole(0, MAX_REFINEMENTS))  # A default for generation.

    @property
    def has_frames(self) -> bool:
        return self.local_condition != "none"

    @property
    def takes_frames(self) -> bool:
        """Whether its frames can come from the user. Those of text cannot."""
        return self.local_condition in ("mel", "npy")

    @property
    def highest_mel(self) -> float:
        return self.mel_fmax or self.sample_rate / 2

    @property
    def frame_inputs(self) -> int:
        """The width of a frame as the network takes it: pitch and voicing add two values."""
        return self.lc_channels + (2 if self.mel_pitch else 0)

    @property
    def frame_neighbours(self) -> int:
        """How many frames on each side of its own a sample is conditioned on."""
        return self.lc_filter_width // 2

    def condition_problem(self, predicts_mels: bool) -> str | None:
        has_mels = self.local_condition == "mel"
        if not has_mels and (self.lpc_order or self.mel_pitch):
            return '"lpc_order" and "mel_pitch" come from our mels. Set "local_condition": "mel"'
        if self.refine and not (has_mels or predicts_mels):
            return '"refine" matches the audio to its mels. Set "local_condition": "mel"'
        if 2 * self.lpc_order >= self.fft_size:
            return '"lpc_order" must be under half of "fft_size"'
        has_high_band = self.lpc_order and self.highest_mel < self.sample_rate / 2
        if self.fill_high_band and not has_high_band:
            return '"fill_high_band" needs "lpc_order", and a "mel_fmax" under half "sample_rate"'
        if not self.mel_pitch and self.voiced_temperature != 1:
            return '"voiced_temperature" needs "mel_pitch": true'
        if self.lc_filter_width % 2 == 0:
            return '"lc_filter_width" must be odd, to have a frame in its middle'
        has_windows = has_mels or predicts_mels
        if has_windows and not self.hop_length <= self.window_length <= self.fft_size:
            return '"hop_length", "window_length" and "fft_size" must each be at most the next'
        if not self.mel_fmin < self.highest_mel <= self.sample_rate / 2:
            return '"mel_fmin" must be under "mel_fmax", and that at most half of "sample_rate"'
        return None
