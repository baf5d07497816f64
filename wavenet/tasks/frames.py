"""The task of predicting the next frame of features, from and to `.npy` files."""

from __future__ import annotations

import logging
import os
from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from wavenet.audio.encode import GENERATED_COMMENT
from wavenet.config.architecture import CONSTANT, TARGET_LOG_DEVIATION, TARGET_MEAN
from wavenet.data.corpus import Corpus, Recording
from wavenet.data.dataset import Dataset
from wavenet.data.frame_corpus import FrameCorpus
from wavenet.errors import InputError, count, printable
from wavenet.features.frame_arrays import read_targets
from wavenet.generation.outputs import Request, admit_outputs, plan_outputs
from wavenet.runs.output_gate import drafted
from wavenet.runs.plots import as_png, frames_figure
from wavenet.system.console import progress_bar
from wavenet.tasks.task import Clip, Findings, LossMeasure, Preview, Task, Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wavenet.generation.sampler import Sampler

log = logging.getLogger(__name__)

_DEFAULT_FRAMES = 1_000
_MIN_FRAMES_SHOWN = 200
_MAX_FRAMES_SHOWN = 1_000
_FILES_SHOWN = 8


class FrameTask(Task):
    corpus_type = FrameCorpus
    loss_per = "value"
    clips_title = "Frames"
    how_to_generate = "Generate with: {command} --wav_out_path frames.npy"

    def describe_loss(self, given_frames: str = "", constant: Sequence[int] = ()) -> LossMeasure:
        signal = f"frames of {self.params.target_channels} values"
        if constant:
            signal += f" without channel {', '.join(map(str, constant))}"
        return LossMeasure(signal, "a mixture of Gaussians", "their own rate")

    def write_outputs(self, request: Request) -> None:
        """Write `.npy` files. A `--wav_seed` is an array of frames too, and begins each."""
        options = request.options
        target = options.wav_out_path or ""
        if not (target.lower().endswith(".npy") or os.path.isdir(options.condition or "")):
            raise InputError(
                "this model predicts frames, not audio. Give a --wav_out_path that ends in .npy."
            )
        prime = read_targets(options.wav_seed, self.params) if options.wav_seed else None
        primed = 0 if prime is None else len(prime)
        outputs = plan_outputs(request, target, primed, _DEFAULT_FRAMES, ".npy")
        admit_outputs(request, outputs, ".npy")
        for output in outputs:
            frames = request.sampler.generate(
                output.samples,
                speaker=output.speaker,
                temperature=options.temperature,
                top_p=options.top_p,
                seed=output.seed,
                prime=prime,
                condition=output.track,
                refine=options.refine,
                mel_format=options.mel_format,
                text=request.text,
                speed=options.speed,
            )
            frames = frames if prime is None else np.vstack([prime, frames])
            with drafted(output.path) as draft, open(draft, "wb") as file:
                np.save(file, frames)
                file.write(GENERATED_COMMENT.encode())  # NumPy ignores it; a corpus does not.
            log.info(f"Wrote {printable(str(output.path))}: {count(len(frames), 'frame')}")

    def preview(self, sampler: Sampler, dataset: Dataset, seconds: float, turn: int) -> Preview:
        """Draw the start of one file, and free generation for its conditions."""
        from wavenet.runs.events import image_summary

        corpus = dataset.validation or dataset.training
        recording = corpus.recordings[0]
        frames = min(max(self.params.samples_in(seconds), _MIN_FRAMES_SHOWN), _MAX_FRAMES_SHOWN)
        speaker = recording.speaker if dataset.speakers else None
        clip = _regenerate(sampler, corpus, recording, frames, speaker=speaker, seed=0)
        shown = {"frames/real": clip.original, "frames/generated": clip.generated}
        pngs = {tag: as_png(frames_figure(shown[tag], clip.original, (8, 3))) for tag in shown}
        return Preview(image_summary(pngs, width=800, height=300))

    def score(self, trial: Trial) -> Findings:
        """Measure how far free generation is from the real frames, in deviations of a channel."""
        weights = trial.model.weights
        options = trial.options
        varies = weights[TARGET_LOG_DEVIATION] > CONSTANT
        deviation = np.exp(weights[TARGET_LOG_DEVIATION][varies])

        def mean_square(differences: np.ndarray) -> tuple[float, float]:
            errors = differences[:, varies].astype(np.float64) / deviation
            return float(np.mean(errors**2)), len(errors)

        scores = []
        clips = []
        recordings = progress_bar(iterable=trial.corpus.recordings, desc="Generating", leave=False)
        for index, recording in enumerate(recordings):
            name, generated, real = _regenerate(
                trial.sampler,
                trial.corpus,
                recording,
                max(self.params.samples_in(options.seconds), 1),
                speaker=trial.speaker(recording),
                temperature=options.temperature,
                seed=options.seed + index,
            )
            errors = {"generation_error": generated, "mean_frame_error": weights[TARGET_MEAN]}
            scores.append({key: mean_square(guess - real) for key, guess in errors.items()})
            if index < _FILES_SHOWN:
                clips.append(Clip(name, generated[:_MAX_FRAMES_SHOWN], real[:_MAX_FRAMES_SHOWN]))
        return Findings(scores, clips)

    def show(
        self, signal: np.ndarray, real: np.ndarray, highest_hertz: float
    ) -> tuple[Figure, bytes | None]:
        return frames_figure(signal, real, inches=(4.6, 2.4)), None


def _regenerate(
    sampler: Sampler, corpus: Corpus, recording: Recording, max_frames: int, **settings: Any
) -> Clip:
    """Generate freely for the conditions of a recording's first frames."""
    real = corpus.read(recording, 0, min(recording.length, max_frames))
    track = corpus.track(recording)
    condition = track and track.part(recording.start, recording.start + len(real))
    return Clip(recording.name, sampler.generate(len(real), condition=condition, **settings), real)
