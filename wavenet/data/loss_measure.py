"""What a loss measures. Two losses compare only if that is the same."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from wavenet.config.mel_formats import OWN
from wavenet.config.params import ModelParams
from wavenet.data.identity import CorpusSummary


class LossMeasure(NamedTuple):
    """All but `draw` are phrases for users."""

    signal: str
    distribution: str
    rate: str
    audio: str
    draw: int = 0  # The `validation_samples` that were scored of it, or 0 for all.

    @classmethod
    def of(
        cls, params: ModelParams, audio: str, given_frames: str = "", constant: Sequence[int] = ()
    ) -> LossMeasure:
        """`audio` and `given_frames` are anything that tells one set from another.

        `constant` has the channels of predicted frames that the loss leaves out.
        """
        if params.predicts_frames:
            signal = f"frames of {params.target_channels} values"
            if constant:
                signal += f" without channel {', '.join(map(str, constant))}"
            return cls(signal, "a mixture of Gaussians", "their own rate", audio)
        distribution = f"a choice among {params.quantization_channels:,} levels"
        if params.head.is_continuous:
            distribution = f"a {params.output} distribution over 16-bit levels"
        return cls(_signal(params, given_frames), distribution, f"{params.sample_rate:,} Hz", audio)

    @classmethod
    def on(
        cls, params: ModelParams, corpus: CorpusSummary, most_samples: int, constant: Sequence[int]
    ) -> LossMeasure:
        draw = most_samples if most_samples < corpus.samples else 0
        return cls.of(params, corpus.digest, corpus.frames_digest, constant)._replace(draw=draw)

    def describe(self) -> str:
        audio = f"{self.audio}/{self.draw}" if self.draw else self.audio
        return f"{self.signal} at {self.rate}, as {self.distribution}, on the audio {audio}"

    def difference_from(self, other: LossMeasure) -> str:
        """Completes the sentence "Its loss does not compare, as it ..."."""
        reasons = []
        if self.signal != other.signal:
            reasons.append(f"predicts {self.signal}, not {other.signal}")
        if self.distribution != other.distribution:
            reasons.append(f"gives {self.distribution}, not {other.distribution}")
        if self.rate != other.rate:
            reasons.append(f"works at {self.rate}, not {other.rate}")
        elif self.audio != other.audio:  # At another rate, the same audio has other samples.
            reasons.append("is scored on other audio (or the same, cut or scaled differently)")
        elif self.draw != other.draw:
            reasons.append(f"has --validation_samples {self.draw}, not {other.draw}")
        return "; ".join(reasons)


def _signal(params: ModelParams, given_frames: str) -> str:
    if params.pre_emphasis:
        return f"the waveform with its treble raised by a pre-emphasis of {params.pre_emphasis:g}"
    if not params.lpc_order:
        return "the waveform"
    mels = params.mel_format
    if mels == OWN:
        mels = (
            f"{params.lc_channels} bands from {params.mel_fmin:g} to {params.highest_mel:g} Hz, "
            f"hop {params.hop_length}, window {params.window_length}, FFT {params.fft_size}"
        )
    details = [mels, f"order {params.lpc_order}"]
    if params.fill_high_band:
        details.append("high band filled")
    if given_frames:
        details.append(f"given as {given_frames}")
    return f"the detail that its mels leave open ({', '.join(details)})"
