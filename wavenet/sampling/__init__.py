"""Generation: the Sampler, and its compiled kernel over plain arrays."""
