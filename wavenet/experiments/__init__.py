"""Looking at runs and models without running them: `wavenet runs` and `wavenet inspect MODEL`."""
