"""What a run tells its user: lines, metrics, summaries and clips."""
