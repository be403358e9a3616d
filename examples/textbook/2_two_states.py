"""A proposes B half of the time, and B always proposes A. Only the Hastings term keeps B's share at 1/5."""

from fractions import Fraction

from compare import CROWD, moved, show, show_time

import hastings as hs

target = hs.targets.Weights([Fraction(4, 5), Fraction(1, 5)])
move = hs.proposals.Table([[Fraction(1, 2), Fraction(1, 2)], [1, 0]])

run = hs.sample(target, 0, move=move, **CROWD)
show("P(B)", run.draws == 1, 1 / 5)
show("steps that change the state", moved(run), 2 / 5)
show_time("autocorrelation time of B", run.draws == 1, 3 / 5)

for term in ("omit", "invert"):
    wrong = hs.transition_matrix(target, [0, 1], move=move, hastings_term=term)
    print(f"If you {term} the term, P(B) is {wrong.stationary[1]}.")
