"""What a run leaves: its draws, their summary and the verdict."""
