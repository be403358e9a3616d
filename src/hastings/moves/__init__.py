"""A move leaves the target invariant. Moves compose and nest, and a bare proposal stands for a Metropolis move."""

from hastings.moves.kinds import Cycle, Gibbs, Metropolis, Mixture, Move, Step, Tempering

__all__ = ["Cycle", "Gibbs", "Metropolis", "Mixture", "Move", "Step", "Tempering"]
