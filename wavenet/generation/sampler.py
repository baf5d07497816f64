"""`Sampler`: generating audio from a model's weights."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence, Union

import numpy as np

from wavenet.audio.containers import is_audio_name
from wavenet.audio.decode import mono_audio, read_audio
from wavenet.audio.encode import Encoding, is_wav_or_empty
from wavenet.config import checks
from wavenet.config.architecture import EMBEDDING, STATISTICS, Architecture
from wavenet.config.options import PRECISIONS, SAMPLE_FORMAT_BYTES
from wavenet.config.settings import PathLike
from wavenet.config.speakers import Speakers, blend_weights
from wavenet.errors import InputError, WaveNetError, count, naming_arguments, printable
from wavenet.features.conditions import ArrivingTrack, Condition, read_condition
from wavenet.features.excitation import to_excitation
from wavenet.features.frame_arrays import checked_shape, wanted_shape
from wavenet.features.frames import Track
from wavenet.generation import arguments
from wavenet.generation.finishing import Finishing
from wavenet.generation.kernel.packing import PackedModel, network_inputs
from wavenet.generation.kernel.streams import CompiledStreams, Conditioning, Streams, start_streams
from wavenet.generation.watching import MonotonyWatch
from wavenet.runs.output_gate import OutputGate, drafted
from wavenet.system.arrays import pad_time

Speaker = Union[str, int, Mapping[Any, float], Sequence[float], np.ndarray, None]
Prime = Union[np.ndarray, PathLike, None]

BLOCK_SIZE = 1024
_LARGEST_BLOCK = 2**24


class Sampler:
    """Before its first sample, the model has been fed endless silence, as in training.

    The length is `samples` or `seconds`. A `prime` is audio to follow on from, or its path.
    A `speaker` is a label, an id, or a mapping of those to their weights in a blend. For a model
    without a speaker table, it is a dense vector.
    The `temperature` is by default the model's own, and 0 is greedy. `top_p` draws from the
    likeliest codes that make up that share.
    A `condition` is [frames, channels], audio for a mel model, or the path of either. Its frames
    cover the `prime` and then the new samples, which by default run to their end. It may also be
    an iterator of blocks of frames, each of which is asked for only when it is needed.
    `mel_format` names the convention of given mels, and `refine` replaces the model's own number.
    A model that says text needs a `text`, and takes a `speed`, where 2 is twice as fast.
    """

    ends_by_itself = False  # If it does, `default_samples` is only the most that it makes.

    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        speakers: Speakers | None = None,
        precision: str = "float32",
    ) -> None:
        precision = checks.one_of(*PRECISIONS)(precision, "precision")
        weights = arguments.model_weights(architecture, weights)
        self.params = architecture.params
        self.output_params = self.params  # Of the stage whose steps in time come out.
        self.sample_rate = self.params.sample_rate
        self.default_samples = 16_000  # For the command, without a length or a condition.
        self.source: Path | None = None  # The checkpoint or export that it was loaded from.
        self._precision = precision
        self.architecture = architecture
        self._speakers = speakers or Speakers({}, architecture.gc_cardinality or 0)
        self._statistics = {name: weights[name] for name in STATISTICS if name in weights}
        self._table = weights.get(EMBEDDING)
        self._model = PackedModel(architecture, weights, precision)

    def __repr__(self) -> str:
        params = self.params
        facts = [
            count(len(params.dilations), "layer"),
            count(self.architecture.parameter_count, "parameter"),
            params.describe_rate(),
            self._precision,
        ]
        if params.takes_frames:
            facts.append(f"conditioned on {params.local_condition} frames of {params.lc_channels}")
        if self._table is not None:
            facts.append(f"speakers {self._speakers.describe(most=5)}")
        source = f" {printable(str(self.source))}" if self.source else ""
        return f"<{type(self).__name__}{source}: {', '.join(facts)}>"

    @property
    def speakers(self) -> dict[str, int]:
        """The id of each stored label."""
        return dict(self._speakers.ids)

    def generate(
        self,
        samples: int | None = None,
        *,
        seconds: float | None = None,
        speaker: Speaker = None,
        temperature: float | None = None,
        seed: int | None = None,
        prime: Prime = None,
        condition: Condition | None = None,
        top_p: float = 1.0,
        refine: int | None = None,
        mel_format: str | None = None,
        text: str | None = None,
        speed: float | None = None,
    ) -> np.ndarray:
        """`samples` new samples, as float32, that follow on from the audio in `prime`."""
        return self.generate_batch(
            samples,
            seconds=seconds,
            speakers=[speaker],
            seeds=[seed],
            conditions=[condition],
            temperature=temperature,
            prime=prime,
            top_p=top_p,
            refine=refine,
            mel_format=mel_format,
            texts=None if text is None else [text],
            speed=speed,
        )[0]

    def stream(
        self,
        samples: int | None = None,
        *,
        seconds: float | None = None,
        speaker: Speaker = None,
        temperature: float | None = None,
        seed: int | None = None,
        prime: Prime = None,
        condition: Condition | None = None,
        top_p: float = 1.0,
        block_size: int = BLOCK_SIZE,
        refine: int | None = None,
        mel_format: str | None = None,
        text: str | None = None,
        speed: float | None = None,
    ) -> Iterator[np.ndarray]:
        """The audio of `generate`, in blocks as it is made."""
        blocks = self.stream_batch(
            samples,
            seconds=seconds,
            speakers=[speaker],
            seeds=[seed],
            conditions=[condition],
            temperature=temperature,
            prime=prime,
            top_p=top_p,
            refine=refine,
            mel_format=mel_format,
            texts=None if text is None else [text],
            speed=speed,
            block_size=block_size,
        )
        return (block[0] for block in blocks)

    def generate_batch(
        self,
        samples: int | None = None,
        *,
        seconds: float | None = None,
        speakers: Sequence[Speaker] | None = None,
        seeds: Sequence[int | None] | None = None,
        conditions: Sequence[Condition | None] | None = None,
        temperature: float | None = None,
        prime: Prime = None,
        top_p: float = 1.0,
        block_size: int = BLOCK_SIZE,
        refine: int | None = None,
        mel_format: str | None = None,
        texts: Sequence[str] | None = None,
        speed: float | None = None,
    ) -> np.ndarray:
        """[streams, samples]: the blocks of `stream_batch`, joined."""
        streams = len(arguments.for_each_stream(speakers, seeds, conditions, texts))
        samples = arguments.length(samples, seconds, self.output_params)
        arguments.require_room_in_an_array(samples, streams)
        blocks = self.stream_batch(
            samples,
            speakers=speakers,
            seeds=seeds,
            conditions=conditions,
            temperature=temperature,
            prime=prime,
            top_p=top_p,
            refine=refine,
            mel_format=mel_format,
            texts=texts,
            speed=speed,
            block_size=block_size,
        )
        return np.hstack(list(blocks))

    def stream_batch(
        self,
        samples: int | None = None,
        *,
        seconds: float | None = None,
        speakers: Sequence[Speaker] | None = None,
        seeds: Sequence[int | None] | None = None,
        conditions: Sequence[Condition | None] | None = None,
        temperature: float | None = None,
        prime: Prime = None,
        top_p: float = 1.0,
        block_size: int = BLOCK_SIZE,
        refine: int | None = None,
        mel_format: str | None = None,
        texts: Sequence[str] | None = None,
        speed: float | None = None,
    ) -> Iterator[np.ndarray]:
        """Blocks of [streams, time], with a stream for each speaker, seed, condition or text.

        Each stream is exactly what `generate` gives alone, followed by zeros if its frames end
        before the others'. Arguments are checked at once.
        """
        each_stream = arguments.for_each_stream(speakers, seeds, conditions, texts)
        samples = arguments.length(samples, seconds, self.output_params)
        temperature = arguments.temperature(temperature, "temperature")
        drawing = arguments.Drawing(
            temperature=self.params.temperature if temperature is None else temperature,
            top_p=checks.share(top_p, "top_p"),
            refinements=arguments.refinements(refine, self.output_params),
            block_size=min(arguments.block_size(block_size, "block_size"), _LARGEST_BLOCK),
        )
        given = [self._stream_conditioning(each, mel_format, speed) for each in each_stream]
        past = np.zeros((0, *self.output_params.step_shape))
        if isinstance(prime, (str, os.PathLike)):
            past = self._read_signal(Path(checks.path(prime, "prime")))
        elif prime is not None:
            past = self._signal(prime, "prime")
        if samples is not None or not self.output_params.has_frames:
            samples = arguments.sample_count(samples, "samples")
        return self._blocks(given, [each.seed for each in each_stream], past, samples, drawing)

    def _blocks(
        self,
        given: Sequence[Conditioning],
        seeds: Sequence[int | None],
        prime: np.ndarray,
        samples: int | None,
        drawing: arguments.Drawing,
    ) -> Iterator[np.ndarray]:
        """Return the blocks of `stream_batch`, for checked arguments."""
        outputs = [
            Finishing(self.params, each.track, prime, samples, drawing.refinements)
            for each in given
        ]
        for output, each in zip(outputs, given):
            if not isinstance(each.track, ArrivingTrack):
                output.length_up_to(samples or 0)  # Refuses frames that are too few.
        streams = self._start(given)
        randoms = [np.random.default_rng(seed) for seed in seeds]

        def length_up_to(stop: int) -> int:
            return max(output.length_up_to(stop) for output in outputs)

        def blocks() -> Iterator[np.ndarray]:
            streams.feed(np.stack([self._priming_inputs(prime, each.track) for each in given]))
            monotony = MonotonyWatch(len(given))
            draws = start = 0
            is_last = False
            while not is_last:
                stop = length_up_to(start + drawing.block_size)
                missing = max(output.draws_needed_for(stop) for output in outputs) - draws
                shape = (missing, *self.params.step_shape)
                uniforms = np.stack([random.random(shape) for random in randoms])
                drawn = streams.draw(uniforms, drawing.temperature, drawing.top_p)
                draws += missing
                for output, row in zip(outputs, drawn):
                    output.add(row)
                is_last = length_up_to(stop + 1) == stop
                monotony.observe(drawn, is_last)
                yield np.stack([output.take(stop - start) for output in outputs])
                start = stop

        return blocks()

    def logits(
        self, audio: np.ndarray, *, speaker: Speaker = None, condition: Condition | None = None
    ) -> np.ndarray:
        """Return the outputs along `audio`. Row t predicts sample t + 1, or its excitation."""
        given = self._conditioning(speaker, condition, mel_format=None)
        audio = self._signal(audio, "audio")
        if given.track is not None:
            checked_shape(given.track.whole(), self.params, "the condition", len(audio))
        inputs = pad_time(self._inputs(audio, given.track), 0, 1)
        return self._reference_streams([given]).predict(inputs[None])[0, 1:]

    def frames(self, condition: Condition, mel_format: str | None = None) -> np.ndarray:
        """Return the [frames, channels] that a condition stands for, such as its log-mels."""
        return read_condition(condition, self.params, mel_format, self._statistics, False).whole()

    def track(self, condition: Condition, mel_format: str | None = None) -> Track:
        """Read and check a condition once, for generating from it any number of times."""
        return read_condition(condition, self.params, mel_format, self._statistics)

    def save_audio(self, path: PathLike, audio: np.ndarray, sample_format: str = "int16") -> Path:
        """Write audio at the model's rate, as the WAV, FLAC, Ogg or MP3 that the name asks for."""
        target = Path(checks.path(path, "path"))
        audio = mono_audio(audio, "audio")
        if not len(audio):
            raise InputError("audio is empty, so there is nothing to save. Generate some samples.")
        sample_format = checks.one_of(*SAMPLE_FORMAT_BYTES)(sample_format, "sample_format")
        with naming_arguments(wav_out_path="path"):
            encoding = Encoding.for_name(target.name, sample_format, self.sample_rate)
        try:
            may_replace = None if is_audio_name(target.name) else is_wav_or_empty
            OutputGate().admit(target, "path", may_replace)
            with drafted(target) as draft, encoding.writing(draft) as write:
                write(audio)
        except OSError as error:
            raise WaveNetError(
                f"cannot write {printable(str(target))}: {error.strerror}. Check the free space."
            ) from error
        return target

    def _read_signal(self, path: Path) -> np.ndarray:
        return read_audio(path, self.sample_rate)

    def _signal(self, value: Any, name: str) -> np.ndarray:
        """Return a checked copy of what the model could have generated."""
        return mono_audio(value, name)

    def _reference_streams(self, conditions: Sequence[Conditioning]) -> CompiledStreams:
        """Start streams that run on the calling thread alone."""
        return CompiledStreams(self._model, conditions)

    def _start(self, conditions: Sequence[Conditioning]) -> Streams:
        return start_streams(self._model, conditions)

    def _inputs(self, audio: np.ndarray, track: Track | None) -> np.ndarray:
        after_silence = np.pad(audio, (self.params.filter_order, 0))
        return network_inputs(to_excitation(after_silence, self.params, track, 0), self.params)

    def _priming_inputs(self, audio: np.ndarray, track: Track | None) -> np.ndarray:
        if track is not None:  # All of it, to keep in step with the frames.
            return self._inputs(audio, track)
        remembered = self.params.receptive_field
        return self._inputs(audio[-remembered - self.params.filter_order :], None)[-remembered:]

    def _stream_conditioning(
        self, stream: arguments.StreamArguments, mel_format: str | None, speed: float | None
    ) -> Conditioning:
        if stream.text is not None or speed is not None:
            raise InputError(
                "--text and --speed need a model that says text, such as kathleen, or one trained "
                "with --wavenet_params tts."
            )
        return self._conditioning(stream.speaker, stream.condition, mel_format)

    def _conditioning(
        self, speaker: Speaker, condition: Condition | None, mel_format: str | None
    ) -> Conditioning:
        vector = self._speaker_vector(speaker)
        if condition is None:
            if self.params.has_frames:
                kinds = "an audio file, " if self.params.local_condition == "mel" else ""
                raise InputError(
                    f"this model needs frames. Give --condition {kinds}a .npy file of "
                    f"{wanted_shape(self.params)}, or a folder of them."
                )
            if mel_format is not None:
                raise InputError("--mel_format describes a --condition, and this model takes none.")
            return Conditioning(vector, None)
        return Conditioning(vector, self.track(condition, mel_format))

    def _speaker_vector(self, speaker: Speaker) -> np.ndarray | None:
        channels = self.architecture.gc_channels
        if self._table is not None:
            shares = blend_weights(speaker, self._speakers)
            return np.sum([share * self._table[row] for row, share in shares.items()], axis=0)
        if not channels:
            if speaker is not None:
                raise InputError("this model was trained without speakers. Choose none.")
            return None
        return arguments.speaker_vector(speaker, channels)
