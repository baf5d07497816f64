"""What a run shows and writes about its steps: its lines, its metrics and TensorBoard's files."""

from __future__ import annotations

import itertools
import logging
import math
import shlex
import time
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Iterator, Mapping

import numpy as np

from wavenet.audio.sound_check import SoundCheck
from wavenet.config.architecture import EMBEDDING, readable_name
from wavenet.config.speakers import Speakers
from wavenet.errors import printable
from wavenet.generation.sampler import Sampler
from wavenet.runs.directory import (
    PLOT_FILE,
    PROJECTOR_FILE,
    SPEAKER_LABELS_FILE,
    SPEAKER_VECTORS_FILE,
    TIMELINE_FILE,
    TIMELINES_FOLDER,
)
from wavenet.runs.events import write_hparams
from wavenet.runs.metrics import METRICS_FILE, MetricsLog
from wavenet.runs.plots import as_png, loss_figure
from wavenet.runs.stored_model import read_model
from wavenet.system import machine
from wavenet.system.console import explained_if_slow
from wavenet.system.files import replacing, write_text
from wavenet.system.tf_compat import IS_TF1, Tensor, tf
from wavenet.system.timeline import Timeline
from wavenet.tasks import task_for
from wavenet.tasks.task import weighted_means
from wavenet.training.messages import StepBar
from wavenet.training.preparation import PreparedRun
from wavenet.training.step import StepResult, Trainer, has_short_context
from wavenet.training.step_picture import StepPicture
from wavenet.training.tracing import StepTrace, TraceSchedule

log = logging.getLogger(__name__)


DETAIL_EVERY = 50  # Steps between histograms, and between the gradient norms of each variable.
_TRACE_EVERY = 50
_SHARE_FOR_EXTRAS = 0.02  # Of the run's time, for clips and the plot.
_MIN_SECONDS_BETWEEN_EXTRAS = 30
_MIN_BUDGET_FOR_CLIPS = 40  # Seconds. The first clips may wait for the compiler.

# TensorBoard sorts its charts by name, capitals first. Scripts still find the plain tags.
_SHOWN_FIRST = {"loss": "Loss/loss", "validation_loss": "Loss/validation_loss"}
_PROJECTOR_CONFIG = f"""embeddings {{
  tensor_name: "speakers"
  tensor_path: "{SPEAKER_VECTORS_FILE}"
  metadata_path: "{SPEAKER_LABELS_FILE}"
}}
"""


def seconds_between_extras(seconds_taken: float) -> float:
    return max(seconds_taken / _SHARE_FOR_EXTRAS, _MIN_SECONDS_BETWEEN_EXTRAS)


class Recorder:
    """Writes a run's lines, metrics, summaries and clips. In a cluster, only the chief's does."""

    def __init__(
        self,
        run: PreparedRun,
        trainer: Trainer,
        deadline: float = math.inf,
        end_of_budget: float = math.inf,
    ) -> None:
        folder = run.directory.path
        self.extras_seconds = 0.0  # How long the last plot and clips took.
        self.sound: SoundCheck | None = None  # Of the last clips.
        self._run = run
        self._trainer = trainer
        self._task = task_for(run.architecture.params)
        self._writes = trainer.cluster.is_chief
        every = run.options.trace_every or (_TRACE_EVERY if run.options.store_metadata else 0)
        self.traces = TraceSchedule(every if self._writes else 0, run.first_step)
        if not self._writes:
            return
        self._metrics = MetricsLog(folder, run.first_step)
        write_hparams(folder, run.architecture.params, asdict(trainer.options))
        self._summaries = Summaries(folder, trainer.sess, run.first_step)
        self._end_of_budget = end_of_budget
        budget = end_of_budget - time.monotonic()
        self._makes_clips = run.options.clip_seconds > 0 and budget >= _MIN_BUDGET_FOR_CLIPS
        if run.options.clip_seconds and not self._makes_clips:
            log.info("--time_budget leaves too little time for clips and the sound check.")
        self._previews = itertools.count()
        # Under a budget they are timed early, so that there is room for the last ones.
        self._extras_due = time.monotonic() + min(1 / _SHARE_FOR_EXTRAS, budget / 3)
        log.info(f"Watch with: tensorboard --logdir {shlex.quote(str(folder))}")
        self._bar = StepBar(run, trainer.options.num_steps, deadline)

    def close(self) -> None:
        if self._writes:
            self._bar.close()
            self._summaries.close()

    @property
    def last_row(self) -> Mapping[str, Any]:
        """The newest step's row of `metrics.jsonl`, if this process has written one."""
        return self._metrics.last_row if self._writes else {}

    def is_detailed(self, step: int) -> bool:
        return self._writes and (step % DETAIL_EVERY == 0 or step == self._run.first_step)

    @contextmanager
    def tracing(self, step: int) -> Iterator[StepTrace | None]:
        """Give a step the trace that it needs, if one is due."""
        trainer = self._trainer
        is_short = has_short_context(trainer.options, step)
        with ExitStack() as stack:
            if step == self._run.first_step:
                activity = "making the first step, which includes TensorFlow's set-up"
                stack.enter_context(explained_if_slow(activity))
            trace = None
            if self.traces.is_due(step, trainer.options.num_steps, is_short):
                trace = StepTrace(trainer.sess, trainer.devices.trace_level)
                stack.enter_context(trace.watching_memory())
            yield trace

    def record_step(self, result: StepResult, trace: StepTrace | None) -> None:
        if not self._writes:
            return
        self._bar.show(result, self._trainer.options.num_steps)
        measures = {
            "loss": result.loss,
            **result.added_losses,
            "learning_rate": result.learning_rate,
        }
        if self._run.options.l2_regularization_strength:
            measures["l2_loss"] = result.l2_term
        if result.loss_scale is not None:
            measures["loss_scale"] = result.loss_scale
        self._metrics.append(
            step=result.step,
            **measures,
            samples=result.samples,
            epochs=round(result.epochs, 6),
            seconds=result.seconds,
            data_seconds=result.data_seconds,
        )
        scalars = {
            **measures,
            "samples_per_second": result.samples / result.seconds,
            "queue_fill": result.queue_fill,
            "time/step_seconds": result.seconds,
            "time/share_waiting_for_data": result.data_seconds / result.seconds,
            "memory/process_mib": machine.resident_memory() / 2**20,
            "gradient_norm": result.gradient_norm,
        }
        for name, norm in result.gradient_norms.items():
            scalars[f"gradient_norms/{readable_name(name)}"] = norm
        self._summaries.add_scalars(scalars, result.step)
        if self._run.options.histograms and self.is_detailed(result.step):
            weights = self._trainer.state.read(list(self._run.architecture.shapes))
            self._summaries.add_histograms(weights, result.step)
        if trace is not None:
            self._record_trace(result, trace)

    def record_held_out_loss(self, step: int, held_out_loss: float | None) -> None:
        """A voice that says text also gets its speech distance, by which `runs` ranks it."""
        held_out = self._run.dataset.validation
        if held_out_loss is None or held_out is None or not self._writes:
            return
        scores = {"validation_loss": held_out_loss}
        if self._run.architecture.params.says_text and math.isfinite(held_out_loss):
            with explained_if_slow("saying the held-out sentences"):
                sampler = self._sampler(self._trainer.weights_for_generation())
                scores.update(weighted_means(self._task.speech_distances(sampler, held_out)))
        self._metrics.add_to_last_row(**scores)
        self._summaries.add_scalars(scores, step)

    def record_checkpoint(self) -> None:
        self._record_speakers()
        self._summaries.flush()

    def record_plot_and_clips(self, step: int, force: bool) -> None:
        """Make them as often as their share of the time allows, or at once with `force`."""
        if not self._writes:
            return
        started = time.monotonic()
        is_due = self._extras_due <= started < self._end_of_budget - 3 * self.extras_seconds
        if not (force or is_due):
            return
        machine.release_freed_memory()  # Else these libraries would add to a step's peak.
        try:
            with explained_if_slow("drawing the loss and generating clips"):
                self._plot()
                if self._makes_clips:
                    self._preview(step, is_last=force)
        except Exception as error:  # No picture is worth a run.
            log.warning(f"no plot or clip for step {step}: {type(error).__name__}: {error}")
        self.extras_seconds = time.monotonic() - started
        self._extras_due = started + seconds_between_extras(self.extras_seconds)

    def record_stop(self, held_out_loss: float | None) -> None:
        """Bring the files up to date, quickly. The loss is the last step's, if it is new."""
        if self._writes:
            self.record_held_out_loss(self._trainer.progress.steps - 1, held_out_loss)
            self._record_speakers()
            self._plot()

    def _plot(self) -> None:
        folder = self._run.directory.path
        with replacing(folder / PLOT_FILE) as file:
            file.write(as_png(loss_figure(folder / METRICS_FILE, self._task.loss_unit)))

    def _preview(self, step: int, is_last: bool) -> None:
        run = self._run
        self.sound = None
        weights = self._trainer.weights_for_generation()
        if is_last and run.directory.overfitted_loss(run.directory.read_record()) is not None:
            best = read_model(run.directory.path / "best")  # The run now stands for these.
            weights = best.weights if best.architecture == run.architecture else weights
        shown, self.sound = self._task.preview(
            self._sampler(weights), run.dataset, run.options.clip_seconds, next(self._previews)
        )
        self._summaries.add(shown.SerializeToString(), step)
        if self.sound is not None:
            self._summaries.add_scalars(_sound_scalars(self.sound), step)

    def _sampler(self, weights: Mapping[str, np.ndarray]) -> Sampler:
        run = self._run
        tensors = {**weights, **run.vocoder, **run.dataset.front_end}
        return Sampler(run.architecture, tensors, run.dataset.speakers)

    def _record_speakers(self) -> None:
        speakers = self._run.dataset.speakers
        if speakers is not None:
            table = self._trainer.state.read([EMBEDDING])[EMBEDDING]
            self._summaries.set_speakers(speakers, table)

    def _record_trace(self, result: StepResult, trace: StepTrace) -> None:
        reader = self._trainer.reader
        picture = StepPicture(trace, reader.latest_spans(), reader.thread_names)
        title = f"step {result.step}"
        path = self._summaries.add_trace(picture, picture.timeline(title), result.step)
        if result.step == self._run.first_step:
            title += ", which includes TensorFlow's set-up,"
        elif self._run.options.short_context_steps:
            is_short = has_short_context(self._trainer.options, result.step)
            title += f", with {'short' if is_short else 'whole'} context,"
        heading = f"The timeline of {title} is in {path}"
        log.info("\n".join([heading, *picture.summary()]))
        if picture.timed_only_launches:
            log.info(
                "  The layers' times show only when their work was sent to the GPU. To time the "
                "work itself, install NVIDIA's CUPTI library and trace a run on one GPU."
            )


def _sound_scalars(check: SoundCheck) -> dict[str, float]:
    scalars = {"sound/spectrum_distance": check.spectrum_distance, "sound/passes": check.passes}
    for prefix, sound in (("sound", check.generated), ("sound_of_recordings", check.recorded)):
        figures = sound.figures().items()
        scalars.update({f"{prefix}/{name}": x for name, x in figures if x is not None})
    return scalars


class Summaries:
    def __init__(self, folder: Path, sess: Any, first_step: int) -> None:
        self._folder = folder
        self._sess = sess
        self._histogram: Tensor = None
        self._writer = tf.summary.FileWriter(str(folder), max_queue=1_000, flush_secs=10)
        # Tells TensorBoard to forget the steps that an earlier process made past its checkpoint.
        self._writer.add_session_log(tf.SessionLog(status=tf.SessionLog.START), first_step)
        self._writer.add_graph(sess.graph)

    def close(self) -> None:
        self._writer.close()

    def flush(self) -> None:
        self._writer.flush()

    def add(self, serialized: bytes, step: int) -> None:
        self._writer.add_summary(serialized, step)

    def add_scalars(self, scalars: Mapping[str, float], step: int) -> None:
        first = {_SHOWN_FIRST[tag]: scalars[tag] for tag in _SHOWN_FIRST if tag in scalars}
        tagged = {**first, **scalars}
        values = [tf.Summary.Value(tag=tag, simple_value=value) for tag, value in tagged.items()]
        self._writer.add_summary(tf.Summary(value=values), step)

    def add_histograms(self, weights: Mapping[str, np.ndarray], step: int) -> None:
        if self._histogram is None:
            with tf.name_scope("histograms"), tf.device("/cpu:0"):
                tag, values = tf.placeholder(tf.string, []), tf.placeholder(tf.float32)
                self._histogram = tf.raw_ops.HistogramSummary(tag=tag, values=values)
        tag, values = self._histogram.op.inputs
        for name, weight in weights.items():
            feed = {tag: f"histograms/{readable_name(name)}", values: weight}
            self.add(self._sess.run(self._histogram, feed), step)

    def add_trace(self, picture: StepPicture, timeline: Timeline, step: int) -> Path:
        """Write a traced step for the Graphs tab, the trace viewer and Chrome. Return Chrome's."""
        name = f"step_{step:04d}"
        self._writer.add_run_metadata(picture.graph_colours(), name, step)
        kept = self._folder / TIMELINES_FOLDER / f"{name}.trace"
        files = dict.fromkeys(
            [kept, self._folder / TIMELINE_FILE], timeline.as_chrome_trace().encode()
        )
        if not IS_TF1:
            files[self._folder / "plugins/profile" / name / "run.xplane.pb"] = timeline.as_xspace()
        for path, contents in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                file.write(contents)
        return kept

    def set_speakers(self, speakers: Speakers, table: np.ndarray) -> None:
        """Write the projector's labelled rows. A table for p225 has 225 more, never trained."""
        vectors = ["\t".join(map(str, table[row])) for row in speakers.ids.values()]
        labels = [f"{printable(label)}\t{row}" for label, row in speakers.ids.items()]
        write_text(self._folder / SPEAKER_VECTORS_FILE, "\n".join([*vectors, ""]))
        write_text(self._folder / SPEAKER_LABELS_FILE, "\n".join(["speaker\tid", *labels, ""]))
        write_text(self._folder / PROJECTOR_FILE, _PROJECTOR_CONFIG)
