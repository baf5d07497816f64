"""Module paths of earlier releases. Each still imports, as the very module that took its place."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "wavenet.architecture": "wavenet.spec.architecture",
    "wavenet.checkpoint": "wavenet.storage.checkpoint",
    "wavenet.checkpoint_files": "wavenet.storage.checkpoint_files",
    "wavenet.cli.data_flags": "wavenet.corpus.options",
    "wavenet.cli.model_flags": "wavenet.storage.options",
    "wavenet.cli.outputs": "wavenet.generation.outputs",
    "wavenet.compiling": "wavenet.runtime.compiling",
    "wavenet.config": "wavenet.spec.params",
    "wavenet.evaluation.likeness": "wavenet.evaluation.similarity",
    "wavenet.events": "wavenet.storage.events",
    "wavenet.exported": "wavenet.storage.exported",
    "wavenet.files": "wavenet.runtime.files",
    "wavenet.heads": "wavenet.graph.heads",
    "wavenet.incremental": "wavenet.graph.incremental",
    "wavenet.interrupts": "wavenet.runtime.interrupts",
    "wavenet.machine": "wavenet.runtime.machine",
    "wavenet.network": "wavenet.graph.network",
    "wavenet.params_file": "wavenet.spec.params_file",
    "wavenet.progress": "wavenet.runtime.progress",
    "wavenet.run_directory": "wavenet.storage.run_directory",
    "wavenet.sampling.drawing": "wavenet.sampling.compiled.drawing",
    "wavenet.sampling.engines": "wavenet.sampling.compiled.engines",
    "wavenet.sampling.kernel": "wavenet.sampling.compiled.kernel",
    "wavenet.sampling.layout": "wavenet.sampling.compiled.layout",
    "wavenet.sampling.loading": "wavenet.generation.loading",
    "wavenet.sampling.output": "wavenet.generation.writing",
    "wavenet.sampling.products": "wavenet.sampling.compiled.products",
    "wavenet.sampling.second_core": "wavenet.sampling.compiled.second_core",
    "wavenet.sampling.simd": "wavenet.sampling.compiled.simd",
    "wavenet.speakers": "wavenet.spec.speakers",
    "wavenet.stored_model": "wavenet.storage.stored_model",
    "wavenet.tf_compat": "wavenet.runtime.tf_compat",
    "wavenet.training.announcement": "wavenet.training.reporting.announcement",
    "wavenet.training.board": "wavenet.training.reporting.summaries",
    "wavenet.training.clips": "wavenet.training.reporting.clips",
    "wavenet.training.cluster": "wavenet.parallel.cluster",
    "wavenet.training.devices": "wavenet.parallel.devices",
    "wavenet.training.metrics": "wavenet.training.reporting.metrics",
    "wavenet.training.pieces": "wavenet.parallel.pieces",
    "wavenet.training.recorder": "wavenet.training.reporting.recorder",
    "wavenet.training.towers": "wavenet.parallel.towers",
    "wavenet.training.tracing": "wavenet.parallel.tracing",
    "wavenet.values": "wavenet.spec.values",
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        # An import returns what is in `sys.modules` afterwards, not the module that it made.
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
