"""The compiled kernel, and the plain arrays that it works on."""
