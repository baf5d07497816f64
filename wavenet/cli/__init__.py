"""One module a command: flags in, options out, errors to exit codes."""
