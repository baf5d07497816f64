"""Piper with one thread, in the peer's environment: piper_on_one_core.py MODEL ARGUMENT...

Given a JSON file of texts, it times them through Python. Other arguments go to Piper's command.
onnxruntime binds its own threads to cores, so a process's affinity alone does not hold it to one.
"""

import json
import runpy
import sys
import time

import onnxruntime

one_thread = onnxruntime.SessionOptions()
one_thread.intra_op_num_threads = 1
onnxruntime.SessionOptions = lambda: one_thread

if sys.argv[2].endswith(".json"):
    from piper import PiperVoice

    voice = PiperVoice.load(sys.argv[1])
    list(voice.synthesize("Hello."))
    with open(sys.argv[2]) as file:
        texts = json.load(file)
    started = time.perf_counter()
    samples = sum(len(each.audio_float_array) for text in texts for each in voice.synthesize(text))
    speed = samples / voice.config.sample_rate / (time.perf_counter() - started)
    print(json.dumps({"times real time": speed}))
else:
    sys.argv.insert(1, "--model")
    runpy.run_module("piper", run_name="__main__")
