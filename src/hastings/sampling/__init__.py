"""The one loop over chunks: stages, stopping, Ctrl-C and checkpoints."""
