"""Finite Markov chains: a transition matrix in, and all that follows from it out."""

from hastings.markov.chain import MarkovChain

__all__ = ["MarkovChain"]
