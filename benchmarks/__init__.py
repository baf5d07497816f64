"""Speed and memory, measured side by side. README.md here has the commands."""
