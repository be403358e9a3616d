"""The search for a target's modes and heavy tails. It needs only the space, and the log-density at given points."""
