"""The `Sampler`, which generates from weights, and the engines that run its network."""
