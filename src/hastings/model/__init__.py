"""What is sampled: the coordinates with their kinds and transforms, and the user's functions, compiled and checked."""
