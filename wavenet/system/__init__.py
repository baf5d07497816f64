"""The process and its machine: files, memory, signals, the console and TensorFlow's versions."""
