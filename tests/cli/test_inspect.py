import numpy as np

from tests.helpers import command_line, execute, generate, inspect, tone, write_audio


def test_report(tmp_path):
    second = tone(200, 16000, rate=16000)
    write_audio(tmp_path / "audio/ann/a.wav", np.append(second, np.zeros(32000)), 16000)
    write_audio(tmp_path / "audio/b\tob/b.flac", second, 16000)
    write_audio(tmp_path / "audio/ann/hush.wav", np.zeros(100))
    lines = inspect("audio").stdout.splitlines()
    assert lines[1].endswith(
        "audio: 2 files, 2.1 seconds at 16000 Hz; 1.9 s of silence trimmed; 1 file skipped"
    )
    assert lines[2:5] == [
        "2 speakers:",
        "  ann (id 0): 1 file, 1.1 seconds",
        "  b\\tob (id 1): 1 file, 1.0 seconds",
    ]
    assert lines[-1] == "skipped ann/hush.wav: it is silent"


def test_vctk(real_data):
    stdout = inspect(real_data / "audio" / "vctk").stdout
    assert "40 files" in stdout and "p228 (id 228): 10 files" in stdout


def test_other_files_are_counted_and_one_speaker_is_no_surprise(tmp_path, with_ffmpeg):
    write_audio(tmp_path / "c" / "a.sph", tone(200, 9000), format="NIST")
    for name in ("b.mp4", "c.webm"):
        execute(["ffmpeg", "-i", "c/a.sph", f"c/{name}"])
    for name in ("a.txt", "b.TXT", "d.xyz"):
        (tmp_path / "c" / name).touch()
    result = inspect("c")
    assert ": 3 files" in result.stdout and result.stderr == ""
    assert "Passed over: 2 .txt files, 1 .xyz file" in result.stdout


def test_a_table_without_speakers_can_list_the_clips(corpus, tmp_path):
    (tmp_path / "l.csv").write_text("ann/take0|Hi|Hi\nbob/take0|No|No\n")
    stdout = inspect(corpus, "--labels=l.csv", "--listed_only").stdout
    assert ": 2 files" in stdout and "2 speakers" in stdout and "does not list" in stdout


def test_it_runs_with_its_streams_closed(corpus):
    execute(["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *command_line("inspect", corpus)])


def test_escape_codes_in_names_are_printed_as_text(tmp_path, exported):
    name = "\x1b]0;title\x07"
    write_audio(tmp_path / name / "a.wav", tone(200, 900))
    results = [
        inspect(name),
        generate(exported, "--gc_id=1", "--samples=9", "--wav_out_path", f"{name}.wav"),
        generate(f"{name}.npz", code=2),
    ]
    for printed in (result.stdout + result.stderr for result in results):
        assert "\x1b" not in printed and "\\x1b]0;title" in printed
    assert "speaking as bob (id 1)" in results[1].stdout


def test_many_files_that_are_skipped_for_one_reason_take_one_line(tmp_path):
    write_audio(tmp_path / "audio/a.wav", tone(200, 8000))
    for index in range(40):
        write_audio(tmp_path / f"audio/hush{index}.wav", np.zeros(100))
    (line,) = (each for each in inspect("audio").stdout.splitlines() if "hush" in each)
    assert "and 30 more: it is silent" in line and "--json" in line
