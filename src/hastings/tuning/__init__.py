"""Warm-up: the search for modes, the fit of the default move, step sizes and the tempering ladder."""
