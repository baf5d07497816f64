"""What is kept on disk: run directories, checkpoints, exports and packaged models."""
