import platform

import numpy as np
import pytest

from wavenet.system import machine

MEBIBYTE = 2**20


@pytest.mark.parametrize(
    "own, files",
    [
        (
            "0::/pod/job",
            {
                "pod/job/memory.max": "max",
                "pod/memory.max": 90 * MEBIBYTE,
                "pod/memory.stat": f"file {50 * MEBIBYTE}\nanon {30 * MEBIBYTE}",
            },
        ),
        (
            "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1",
            {
                "memory/memory.limit_in_bytes": 90 * MEBIBYTE,
                "memory/memory.stat": f"total_rss {30 * MEBIBYTE}",
            },
        ),
    ],
)
def test_a_containers_memory_limit(tmp_path, monkeypatch, own, files):
    for name, text in {**files, "own": own}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    assert machine.available_memory() == 60 * MEBIBYTE


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 is slow with denormals")
def test_denormals_are_flushed_only_inside():
    small = np.float32(1e-30)
    with machine.denormals_flushed():
        inside = small * np.float32(1e-10)
    assert inside == 0 < small * np.float32(1e-10)
