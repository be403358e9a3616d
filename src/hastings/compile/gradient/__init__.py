"""Reverse-mode differentiation, as a pass over the typed form."""
