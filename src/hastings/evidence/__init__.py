"""The evidence Z: the integral of the target π, found by comparing π with a reference q whose integral is 1."""
