"""The task of predicting the next mel frame of audio, which a vocoder then plays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Sequence

import numpy as np

from wavenet.config.options import EvaluateOptions
from wavenet.data.example import Example
from wavenet.data.mel_corpus import MelCorpus
from wavenet.errors import InputError
from wavenet.tasks.audio import AudioTask, describe_mels
from wavenet.tasks.task import LossMeasure

if TYPE_CHECKING:
    from wavenet.generation.sampler import Sampler
    from wavenet.model import SummedLoss, WaveNetModel
    from wavenet.network.layers import Shortcuts
    from wavenet.network.weights import Weights


_CHECKED_SECONDS = 12
_CLIP_SECONDS = 4


class VoiceTask(AudioTask):
    corpus_type: ClassVar[type[MelCorpus]] = MelCorpus
    loss_per = "value"
    how_to_sound_better = (
        "Train for longer, as with --time_budget 15m, on more audio, or on one kind of sound."
    )

    def summed_loss(
        self, model: WaveNetModel, piece: Example, weights: Weights, shortcuts: Shortcuts
    ) -> SummedLoss:
        from wavenet.model import count_streams
        from wavenet.network.flow import FlowTargets, flow_losses
        from wavenet.network.heads import Standardisation
        from wavenet.network.rows import deinterleave, interleave
        from wavenet.system.tf_compat import tf

        bands = self.params.target_channels
        sizes = [bands, 1, bands, 1] + [bands] * self.params.says_text
        frames, *others = tf.split(piece.targets, sizes, axis=2)
        standardisation = Standardisation(weights)
        piece = standardisation.standardise(piece._replace(targets=frames))
        targets = FlowTargets(*map(interleave, [piece.targets, *others]))
        losses = flow_losses(model.piece_logits(piece, weights, shortcuts), targets, weights)
        nats, auxiliary = (deinterleave(each, count_streams(piece)) for each in losses)
        summed = model.sum_losses(standardisation.nats_per_value(nats), piece.length)
        return summed._replace(auxiliary=model.sum_losses(auxiliary, piece.length).nats)

    def describe_loss(self, given_frames: str = "", constant: Sequence[int] = ()) -> LossMeasure:
        signal = f"levelled mel frames ({describe_mels(self.params)})"
        return LossMeasure(signal, "a Gaussian for each band", self.params.describe_rate())

    def sampler_type(self, is_compiled: bool = True) -> type[Sampler]:
        if not is_compiled:
            raise InputError("--fast_generation false can make only a waveform. Leave it out.")
        from wavenet.generation.voice_sampler import VoiceSampler

        return VoiceSampler

    def free_clips(
        self, sampler: Sampler, labels: Sequence[Any], min_samples: int, options: EvaluateOptions
    ) -> list[np.ndarray]:
        """Return utterances as they end by themselves: pauses between them would count as quiet."""
        rate = sampler.sample_rate
        longest = max(min_samples, _CLIP_SECONDS * rate)
        clips: list[np.ndarray] = []
        while len(clips) < len(labels) or sum(map(len, clips)) < _CHECKED_SECONDS * rate:
            blocks = sampler.stream(
                speaker=labels[len(clips) % len(labels)],
                seed=options.seed + len(clips),
                temperature=options.temperature,
                refine=options.refine,
                block_size=longest,
            )
            clips.append(next(blocks))
        return clips
