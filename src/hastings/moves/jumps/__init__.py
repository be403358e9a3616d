"""Reversible jump: the default move of a model that has a set of unknown size."""
