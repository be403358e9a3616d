"""The transition matrix of a target and a move. It shares no arithmetic with the engine, so each checks the other."""

from hastings.exact.chain import ExactChain, transition_matrix

__all__ = ["ExactChain", "transition_matrix"]
