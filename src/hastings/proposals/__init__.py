"""A proposal offers a candidate and its Hastings term. A scale that is left out is tuned in warm-up."""

from hastings.proposals.base import Proposal
from hastings.proposals.custom import Custom
from hastings.proposals.distributions import Conditional, Independent
from hastings.proposals.flip import Flip
from hastings.proposals.gaussian import Gaussian
from hastings.proposals.langevin import Langevin
from hastings.proposals.lattice import Lattice
from hastings.proposals.log_normal import LogNormal
from hastings.proposals.rearranging import Reverse, Swap
from hastings.proposals.student import Student
from hastings.proposals.table import Table
from hastings.proposals.two_sided import TwoSidedExponential
from hastings.proposals.uniform import Uniform

__all__ = [
    "Conditional",
    "Custom",
    "Flip",
    "Gaussian",
    "Independent",
    "Langevin",
    "Lattice",
    "LogNormal",
    "Proposal",
    "Reverse",
    "Student",
    "Swap",
    "Table",
    "TwoSidedExponential",
    "Uniform",
]
