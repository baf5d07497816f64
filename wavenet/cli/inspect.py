"""`wavenet inspect`: what training would see in a corpus, or what a model or a preset holds."""

from __future__ import annotations

import json
import logging
import os
import sys
from collections import Counter, defaultdict
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

from wavenet.audio.containers import is_audio_name
from wavenet.config import checks
from wavenet.config.architecture import Architecture
from wavenet.config.options import InspectOptions
from wavenet.config.params import CLASSIC_NAMES
from wavenet.config.params_file import (
    apply_flags,
    choose_params,
    preset_names,
    read_params,
    with_sample_rate,
)
from wavenet.config.speakers import Speakers
from wavenet.data.dataset import (
    Dataset,
    Start,
    caveat_lines,
    load_dataset,
    skipped_lines,
    summary_lines,
    why_nothing_is_held_out,
)
from wavenet.data.identity import CorpusSummary
from wavenet.data.scan import walk_files
from wavenet.errors import InputError, count, printable, suggestion
from wavenet.evaluation.description import (
    INSPECT_JSON_VERSION,
    describe_model,
    description_text,
    shape_facts,
)
from wavenet.generation.loading import with_lexicon
from wavenet.generation.variants import with_network
from wavenet.runs.directory import RECORD_FILE, RunDirectory
from wavenet.runs.exported import EXPORT_SUFFIX, PIPER_SUFFIX
from wavenet.runs.stored_model import packaged_model, read_model
from wavenet.system.console import aligned
from wavenet.tasks import task_for

log = logging.getLogger(__name__)


def inspect_subject(name: str, given: dict[str, Any]) -> None:
    """Describe the command's operand, `name`, given its checked flags."""
    as_json = given.pop("json", False)
    subject = identify_subject(name) if name else "corpus"
    has_data_flags = bool(given.keys() - {"wavenet_params", "sample_rate"})
    if "text" in given or ("lexicon" in given and subject == "model"):
        _inspect_text(name, given, as_json)
    elif subject == "corpus" or (has_data_flags and os.path.isdir(name)):
        _inspect_corpus(name, given, as_json)
    elif subject == "model":
        _refuse_other_flags(name, given, taken=("wavenet_params", "network"))
        with redirect_stdout(sys.stderr):
            if "network" in given:
                with_network(read_model(name, given.get("wavenet_params")), given["network"])
            model = describe_model(name, given.get("wavenet_params"))
        log.info(json.dumps(model.as_dict(), indent=2) if as_json else description_text(model))
    else:
        _refuse_other_flags(name, given, taken=("sample_rate",))
        _inspect_parameters(name, given)


def identify_subject(name: str) -> str:
    """Tell what a name stands for. A folder of recordings goes before a preset of its name."""
    path = Path(name)
    run = RunDirectory(path)
    if run.is_run():
        return "corpus" if _is_its_own_corpus(run) else "model"
    if packaged_model(name) or name in preset_names():
        if path.is_dir() and any(_is_data(file.name) for file in walk_files(name)):
            return "corpus"
        return "model" if packaged_model(name) else "parameters"
    if path.is_dir():
        return "model" if any(path.glob("*.data-*-of-*")) else "corpus"
    if path.suffix.lower() == ".json" and path.name != RECORD_FILE:
        return "parameters"
    is_checkpoint = ".ckpt" in path.name or os.path.isfile(f"{name}.index")
    is_part_of_a_run = path.name in ("best", "last", "checkpoint", RECORD_FILE)
    is_a_models_file = path.suffix.lower() in (EXPORT_SUFFIX, PIPER_SUFFIX, ".index")
    is_model = is_checkpoint or is_part_of_a_run or is_a_models_file
    return "model" if is_model and not _is_data(name) else "corpus"


def _inspect_text(name: str, given: dict[str, Any], as_json: bool) -> None:
    """Print each word with the phones that a voice gives it."""
    if not name or given.keys() - {"lexicon"} != {"text"}:
        raise InputError(
            "to see phones, give a voice, a --text and any --lexicon, as in: "
            '`wavenet inspect kathleen --text "Hello."`.'
        )
    with redirect_stdout(sys.stderr):
        model = with_lexicon(read_model(name), given.get("lexicon"))
    plans = model.front_end_for("--text").plan(given["text"], {0: 1}, 1, model.params, True)
    words = [{"text": each.text, "phones": each.phones} for plan in plans for each in plan.words]
    if as_json:
        values = {"format_version": INSPECT_JSON_VERSION, "kind": "text", "words": words}
        log.info(json.dumps(values, indent=2))
    else:
        log.info("\n".join(aligned([[each["text"], f"/{each['phones']}/"] for each in words])))


def _inspect_corpus(name: str, given: dict[str, Any], as_json: bool) -> None:
    folder = checks.absolute_path(name, "DIR") if name else None
    if folder and given.setdefault("data_dir", folder) != folder:
        raise InputError("DIR and --data_dir name different folders. Give one.")
    if folder and not os.path.exists(folder):
        raise InputError(
            f"there is no folder {printable(name)}, nor a model or a preset of that name."
            f"{suggestion(name, [*preset_names(), 'kathleen', 'ljspeech']) or ' Check the path.'}"
        )
    options = InspectOptions(**given)
    chosen = apply_flags(choose_params(options.wavenet_params), given)
    wants_speakers = bool(options.speaker_pattern or (options.labels and not options.listed_only))
    start = Start(has_language="language" in {*given, *chosen.keys})
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        loader = task_for(chosen.params).loader(start)
        dataset = load_dataset(loader, options, chosen.params, Speakers(), wants_speakers)
    if options.validation_split and dataset.validation is None:
        raise InputError(why_nothing_is_held_out(options, has_trained=False))
    for line in caveat_lines(dataset.training, dataset.validation):
        log.warning(line)
    if as_json:
        log.info(json.dumps(_corpus_json(dataset), indent=2))
    else:
        log.info("\n".join([f"Parameters from {chosen.source}", *_corpus_lines(dataset)]))


def _corpus_lines(dataset: Dataset) -> list[str]:
    training = dataset.training
    ids = dataset.speakers.ids if dataset.speakers else {}
    lengths = defaultdict(list)
    for recording in training.recordings:
        lengths[recording.speaker].append(recording.length)
    lines = [*summary_lines(dataset), f"{count(len(ids), 'speaker')}:"]
    for label, row in ids.items():
        files = f"{count(len(lengths[row]), 'file')}, {training.describe_length(sum(lengths[row]))}"
        lines.append(f"  {printable(label)} (id {row}): {files}")
    lines.append(training.describe_baseline("training"))
    if dataset.validation is not None:
        lines.append(dataset.validation.describe_baseline("held-out"))
    return lines + training.describe_details() + skipped_lines(training, dataset.validation)


def _corpus_json(dataset: Dataset) -> dict[str, Any]:
    training, validation = dataset.training, dataset.validation
    skipped = training.skipped + (validation.skipped if validation else [])
    # The clips of a long recording share its path, so those go by their own names.
    uses = Counter(training.files + (validation.files if validation else []))
    names = {file.name: file.name for file in skipped if uses[file.path] > 1}
    return {
        "format_version": INSPECT_JSON_VERSION,
        "kind": "corpus",
        "path": str(training.root),
        "speakers": dataset.speakers.ids if dataset.speakers else {},
        "training_data": asdict(CorpusSummary.of(training)),
        "held_out_data": asdict(CorpusSummary.of(validation)) if validation else None,
        "skipped": {names.get(file.name, file.path): file.reason for file in skipped},
        **training.details(),
    }


def _inspect_parameters(name: str, given: dict[str, Any]) -> None:
    """Print the keys as a file to start from. Only they go to stdout, so that it can be saved."""
    chosen = read_params(name)
    params = with_sample_rate(chosen, given.get("sample_rate")).params
    facts = shape_facts(Architecture(params))
    with redirect_stdout(sys.stderr):
        log.info("\n".join([f"Parameters {printable(name)}", *aligned(list(facts.items()))]))
    keys = {**{key: getattr(params, key) for key in CLASSIC_NAMES}, **chosen.keys, **given}
    lines = [f"    {json.dumps(key)}: {json.dumps(value)}" for key, value in keys.items()]
    log.info("{\n" + ",\n".join(lines) + "\n}")


def _is_data(name: str) -> bool:
    return is_audio_name(name) or name.lower().endswith(".npy")


def _is_its_own_corpus(run: RunDirectory) -> bool:
    record = run.read_record()
    return record is not None and record.options.get("data_dir") == os.path.abspath(run.path)


def _refuse_other_flags(name: str, given: dict[str, Any], taken: tuple[str, ...]) -> None:
    for flag in given:
        if flag not in taken:
            raise InputError(
                f"--{flag} is for recordings, and {printable(name)} is none. Leave it out."
            )
