"""The default move's part for a permutation: swaps, reversals, shifts, and jumps between states from warm-up."""
