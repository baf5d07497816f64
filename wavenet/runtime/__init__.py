"""The process and its machine: files, memory, signals, progress and the two TensorFlow stacks."""
