"""Finding each recording's own frames."""

from __future__ import annotations

import glob
import os
import zlib
from dataclasses import replace

import numpy as np

from wavenet.config.options import CorpusOptions
from wavenet.config.settings import PathLike
from wavenet.data.corpus import Corpus, FrameFile, Recording
from wavenet.errors import InputError, count, printable
from wavenet.features.frame_arrays import (
    READABLE_SUFFIXES,
    open_frames,
    refuse_other_tools_file,
    wanted_shape,
)
from wavenet.features.given_frames import GivenFrames
from wavenet.system.console import progress_bar


def _find(recording: Recording, wanted: str, features_dir: PathLike | None, held_out: bool) -> str:
    mirrored = [os.path.join(features_dir, recording.name)] if features_dir else []
    places = [recording.path, *mirrored] if held_out else mirrored or [recording.path]
    stems = [stem for place in places for stem in (os.path.splitext(place)[0], place)]
    paths = [stem + suffix for suffix in READABLE_SUFFIXES for stem in stems]
    # An array to predict has the name of its conditions, and must never be taken for them.
    paths = [path for path in paths if os.path.realpath(path) != os.path.realpath(recording.path)]
    found = next(filter(os.path.isfile, paths), None)
    if found is None:
        for path in glob.glob(glob.escape(stems[0]) + ".*"):
            refuse_other_tools_file(path)
        raise InputError(
            f"{printable(recording.name)} has no frames: there is no {printable(paths[0])}. Save "
            f"an array of {wanted} there, or give the folder that has it as --features_dir."
        )
    return found


def with_frame_files(corpus: Corpus, options: CorpusOptions, held_out: bool) -> Corpus:
    """Give each recording its frames, which are all read now, so that none fails days later.

    A `held_out` folder may repeat the training set's names, so frames beside its audio go first.
    """
    given = GivenFrames(corpus.params, options.mel_format)
    channels = given.params.lc_channels
    wanted = [
        wanted_shape(given.params, _given_length(r, corpus, given)) for r in corpus.recordings
    ]
    paths = [
        _find(*each, options.features_dir, held_out) for each in zip(corpus.recordings, wanted)
    ]
    bands_first = None
    if corpus.params.local_condition == "mel":  # Other frames always have time first.
        bands_first = _common_layout(given, paths, wanted)

    recordings = []
    with progress_bar(total=len(paths), desc="Checking frames", leave=False) as bar:
        for recording, path, shape in zip(corpus.recordings, paths, wanted):
            array = open_frames(path, shape, channels)
            samples = _given_length(recording, corpus, given)
            frames = given.checked(array, path, bands_first, samples)
            doubt = given.doubt(frames, was_rearranged=False)  # Their length has been checked.
            checksum = zlib.crc32(np.ravel(frames, "K").view(np.uint8).data)
            file = FrameFile(path, len(frames), checksum, given, bands_first, samples, doubt)
            recordings.append(recording._replace(frame_file=file))
            bar.update()
    return replace(corpus, recordings=recordings)


def describe_doubtful_frames(corpus: Corpus) -> str:
    """Return why some of the given mels seem not to be in their format, or an empty string."""
    files = [r.frame_file for r in corpus.recordings if r.frame_file and r.frame_file.doubt]
    if not files:
        return ""
    total = count(len(files), "doubtful file")
    return f"{printable(files[0].path)} {files[0].doubt} That makes {total} in all."


def refuse_doubtful_frames(corpus: Corpus) -> None:
    """Refuse mels of which most are in doubt. A few may only be of unusual sounds."""
    doubtful = sum(bool(r.frame_file and r.frame_file.doubt) for r in corpus.recordings)
    if 2 * doubtful > len(corpus.recordings):
        raise InputError(describe_doubtful_frames(corpus))


def _common_layout(given: GivenFrames, paths: list[str], wanted: list[str]) -> bool | None:
    """Return whether the bands come first, if all the files that can tell agree."""
    bands = given.params.lc_channels
    arrays = (open_frames(*each, bands) for each in zip(paths, wanted))
    layouts = {given.has_bands_first(a) for a in arrays if a.shape[-2:] != (bands, bands)}
    return layouts.pop() if len(layouts) == 1 else None


def _given_length(recording: Recording, corpus: Corpus, given: GivenFrames) -> int:
    """Return the recording's length at the sample rate of the given frames."""
    return recording.file_length * given.params.sample_rate // corpus.params.sample_rate


def require_own_frames(training: Corpus, validation: Corpus) -> None:
    taken = {r.frame_file.path: r.digest for r in training.recordings if r.frame_file}
    for r in validation.recordings:
        if r.frame_file and taken.get(r.frame_file.path, r.digest) != r.digest:
            raise InputError(
                f"the held-out {printable(r.name)} would get the frames of a training file, "
                f"{printable(r.frame_file.path)}. Save its own beside it, or rename it."
            )
