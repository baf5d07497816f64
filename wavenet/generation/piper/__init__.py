"""A voice as one ONNX graph from phoneme ids to audio, for Piper and sherpa-onnx."""
