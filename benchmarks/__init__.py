"""Speed and memory, measured side by side. docs/performance.md has the commands."""
