"""`Sampler`: the public face of generation. It checks arguments, and passes them on."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Sequence, Union, cast

import numpy as np

from wavenet.audio.containers import is_audio_name
from wavenet.audio.decode import mono_audio, read_audio
from wavenet.audio.encode import Encoding, is_wav_or_empty
from wavenet.audio.mel import log_mels
from wavenet.config import checks
from wavenet.config.architecture import EMBEDDING, Architecture
from wavenet.config.options import PRECISIONS, SAMPLE_FORMAT_BYTES
from wavenet.config.settings import PathLike
from wavenet.config.speakers import Speakers, blend_weights
from wavenet.data.mel_corpus import LONGEST_UTTERANCE
from wavenet.errors import InputError, WaveNetError, count, naming_arguments, printable
from wavenet.features.conditions import Condition, read_condition
from wavenet.features.frame_arrays import checked_shape, checked_targets, read_targets, wanted_shape
from wavenet.features.frames import Track
from wavenet.generation import arguments
from wavenet.generation.arguments import Settings, Stream, StreamArguments
from wavenet.runs.output_gate import OutputGate, drafted
from wavenet.system.arrays import pad_time

if TYPE_CHECKING:
    from wavenet.generation.voice.voice import Speech, Voice

Speaker = Union[str, int, Mapping[Any, float], Sequence[float], np.ndarray, None]
Prime = Union[np.ndarray, PathLike, None]

BLOCK_SIZE = 1024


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

    For a model that predicts frames, a sample is a frame, so arrays gain a last axis of channels.
    """

    def __init__(
        self,
        architecture: Architecture,
        weights: Mapping[str, np.ndarray],
        speakers: Speakers | None = None,
        precision: str = "float32",
        may_compile: bool = True,
    ) -> None:
        self._precision = checks.one_of(*PRECISIONS)(precision, "precision")
        self._weights = arguments.model_weights(architecture, weights)
        self._speakers = speakers or Speakers({}, architecture.gc_cardinality or 0)
        self._table = self._weights.get(EMBEDDING)
        self.architecture = architecture
        self.params = params = architecture.params
        self.sample_rate = params.sample_rate
        self.source: Path | None = None  # The checkpoint or export that it was loaded from.
        variant = architecture.network and architecture.variant  # It raises without the class.
        self.is_compiled = may_compile and not (variant and variant.why_not_compiled)

        self._predictor: Any = None  # `SentenceNetwork` takes its place.
        if not (params.frame_passes and self.is_compiled):
            from wavenet.generation.sources import Predictor  # Imports numba.

            self._predictor = Predictor(architecture, self._weights, precision, self.is_compiled)

        self.voice: Voice | None = None
        self.output_params = params  # Of the stage whose samples come out.
        self.default_samples = 16_000  # For the command. A voice makes at most this many.
        if params.predicts_mels:
            from wavenet.generation.voice.voice import assemble_voice  # Imports the text's rules.

            tensors = {**weights, **self._weights}
            self.voice = assemble_voice(architecture, tensors, self._predictor, precision)
            self.output_params = self.voice.vocoder.params
            self.default_samples = LONGEST_UTTERANCE * self.sample_rate
        if params.says_text:
            self.default_samples = 2**62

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
        settings = Settings(
            samples, seconds, prime, temperature, top_p, refine, mel_format, speed, BLOCK_SIZE
        )
        streams = arguments.for_each_stream([speaker], [seed], [condition], [text])
        return self._whole(streams, settings)[0]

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
        settings = Settings(
            samples, seconds, prime, temperature, top_p, refine, mel_format, speed, block_size
        )
        streams = arguments.for_each_stream([speaker], [seed], [condition], [text])
        return (block[0] for block in self._blocks(streams, settings))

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
        settings = Settings(
            samples, seconds, prime, temperature, top_p, refine, mel_format, speed, block_size
        )
        return self._whole(arguments.for_each_stream(speakers, seeds, conditions, texts), settings)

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
        settings = Settings(
            samples, seconds, prime, temperature, top_p, refine, mel_format, speed, block_size
        )
        return self._blocks(arguments.for_each_stream(speakers, seeds, conditions, texts), settings)

    def sentences(
        self,
        text: str,
        *,
        speaker: Speaker = None,
        speed: float | None = None,
        seed: int | None = None,
        temperature: float | None = None,
        top_p: float = 1.0,
        refine: int | None = None,
        timed: bool = True,
    ) -> Iterator[Speech]:
        """The audio of `generate` for a text, a sentence at a time.

        Each has its `audio`, its `text` and, if it is `timed`, its `words` with their times.
        """
        settings = Settings(None, None, None, temperature, top_p, refine, None, speed, BLOCK_SIZE)
        given = arguments.for_each_stream([speaker], [seed], None, [checks.text(text, "text")])
        (stream,), settings = self._checked(given, settings)
        return cast("Voice", self.voice).say(stream, settings, checks.boolean(timed, "timed"))

    def logits(
        self, audio: np.ndarray, *, speaker: Speaker = None, condition: Condition | None = None
    ) -> np.ndarray:
        """Return the outputs along `audio`. Row t predicts sample t + 1, or its excitation."""
        if self.params.says_text:
            raise InputError("a model that says text has no logits for audio alone. Use evaluate.")
        stream = self._checked_stream(StreamArguments(speaker, None, condition, None), None)
        signal = self._signal(audio, "audio")
        if stream.track is not None:
            checked_shape(stream.track.whole(), self.params, "the condition", len(signal))
        if self.voice:
            signal = log_mels([signal], self.params.mel_settings)
        inputs = pad_time(self._predictor.inputs(signal, stream.track), 0, 1)
        return self._predictor.start([stream]).predict(inputs[None])[0, 1:]

    def frames(self, condition: Condition, mel_format: str | None = None) -> np.ndarray:
        """Return the [frames, channels] that a condition stands for, such as its log-mels."""
        return read_condition(
            condition, self.params, mel_format, self._weights, warns=False
        ).whole()

    def track(self, condition: Condition, mel_format: str | None = None) -> Track:
        """Read and check a condition once, for generating from it any number of times."""
        return read_condition(condition, self.params, mel_format, self._weights)

    def mels(self, text: str, *, speaker: Speaker = None) -> np.ndarray:
        """Return the [frames, bands] that the vocoder is given for a text, with a fixed seed."""
        if self.voice is None or not self.params.says_text:
            raise InputError("mels needs a model that says text. For a recording's, use frames.")
        settings = Settings(None, None, None, None, 1.0, None, None, None, BLOCK_SIZE)
        stream = self._checked_stream(StreamArguments(speaker, 0, None, text), None)
        phrases = self.voice.phrases(stream, settings.checked(self.params, self.output_params))
        return np.vstack([phrase.frames for own, _ in phrases for phrase in own])

    def save_audio(self, path: PathLike, audio: np.ndarray, sample_format: str = "int16") -> Path:
        """Write audio at the model's rate, as the WAV, FLAC, Ogg or MP3 that the name asks for."""
        if self.output_params.sample_shape:
            raise InputError("this model predicts frames, not audio. Save them with numpy.save.")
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

    def _whole(self, streams: Sequence[StreamArguments], settings: Settings) -> np.ndarray:
        samples = arguments.length(settings.samples, settings.seconds, self.output_params)
        arguments.require_room_in_an_array(samples, len(streams))
        return np.hstack(list(self._blocks(streams, settings)))

    def _blocks(self, given: Sequence[StreamArguments], settings: Settings) -> Iterator[np.ndarray]:
        streams, settings = self._checked(given, settings)
        if self.voice is None:
            return self._predictor.blocks(streams, settings)
        if self.params.says_text:
            return self.voice.say_together(streams, settings)
        return self.voice.improvise(streams, settings)

    def _checked(
        self, given: Sequence[StreamArguments], settings: Settings
    ) -> tuple[list[Stream], Settings]:
        has_text = settings.speed is not None or any(each.text is not None for each in given)
        if has_text and not self.params.says_text:
            raise InputError(
                "--text and --speed need a model that says text, such as kathleen, or one trained "
                "with --wavenet_params tts."
            )
        settings = settings.checked(self.params, self.output_params)
        streams = [self._checked_stream(each, settings.mel_format) for each in given]
        return streams, settings._replace(prime=self._prime(settings.prime))

    def _checked_stream(self, given: StreamArguments, mel_format: str | None) -> Stream:
        speaker, seed, condition, text = given
        params = self.params
        if params.says_text and (text is None or condition is not None or mel_format is not None):
            raise InputError(
                'this model says text, and takes no frames. Give --text "Hello.", or --text_file.'
            )
        stream = self._with_speaker(Stream(seed), speaker)
        if params.says_text:
            return stream._replace(text=checks.text(text, "text"))
        if condition is not None:
            return stream._replace(track=self.track(condition, mel_format))
        if params.has_frames:
            kinds = "an audio file, " if params.local_condition == "mel" else ""
            raise InputError(
                f"this model needs frames. Give --condition {kinds}a .npy file of "
                f"{wanted_shape(params)}, or a folder of them."
            )
        if mel_format is not None:
            raise InputError("--mel_format describes a --condition, and this model takes none.")
        return stream

    def _with_speaker(self, stream: Stream, speaker: Speaker) -> Stream:
        channels = self.architecture.gc_channels
        if self._table is not None:
            shares = blend_weights(speaker, self._speakers)
            vector = np.sum([share * self._table[row] for row, share in shares.items()], axis=0)
            return stream._replace(vector=vector, shares=shares)
        if channels:
            return stream._replace(vector=arguments.speaker_vector(speaker, channels))
        if speaker is not None:
            raise InputError("this model was trained without speakers. Choose none.")
        return stream

    def _prime(self, prime: Prime) -> np.ndarray:
        if prime is None:
            return np.zeros((0, *self.output_params.sample_shape))
        if not isinstance(prime, (str, os.PathLike)):
            return self._signal(prime, "prime")
        path = checks.path(prime, "prime")
        if self.output_params.sample_shape:
            return read_targets(path, self.params)
        return read_audio(Path(path), self.sample_rate)

    def _signal(self, value: Any, name: str) -> np.ndarray:
        """Return a checked copy of audio or frames that the model could have generated."""
        if self.output_params.sample_shape:
            return checked_targets(checks.copied_array(value, name), self.params, name)
        return mono_audio(value, name)
