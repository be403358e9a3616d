"""Warm-up: the adapter's interface, the schedule of windows, step sizes and the tempering ladder. It knows no move."""
