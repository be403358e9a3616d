"""Follows a function's bytecode, doing now whatever is known and writing code for the rest."""
