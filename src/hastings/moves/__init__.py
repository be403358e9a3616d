"""A move leaves the target invariant. Moves compose and nest, and a bare proposal stands for a Metropolis move."""

from hastings.adaptation.adapter import Adapter, Remarks
from hastings.moves.adaptive import Adaptive
from hastings.moves.base import Move
from hastings.moves.compositions import Cycle, Mixture, Tempering
from hastings.moves.fitted.move import Fitted
from hastings.moves.hamiltonian.move import Hamiltonian
from hastings.moves.jumps.move import ReversibleJump
from hastings.moves.metropolis import Gibbs, Metropolis, Step

__all__ = [
    "Adapter",
    "Adaptive",
    "Cycle",
    "Fitted",
    "Gibbs",
    "Hamiltonian",
    "Metropolis",
    "Mixture",
    "Move",
    "Remarks",
    "ReversibleJump",
    "Step",
    "Tempering",
]
