"""What a model and its options are: names, shapes and their checks. No TensorFlow."""
