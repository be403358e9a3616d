"""Three states, each proposing the other two. Metropolis's rule beats Barker's, and can beat independent draws."""

from compare import CROWD, show, show_time

import hastings as hs

target = hs.targets.Weights([0.2, 0.5, 0.3])
others = hs.proposals.Table([[0, 0.5, 0.5], [0.5, 0, 0.5], [0.5, 0.5, 0]], states="ABC")

for rule in ("metropolis", "barker"):
    move = hs.moves.Metropolis(others, rule=rule)
    run = hs.sample(target, "A", move=move, **CROWD)
    chain = hs.transition_matrix(target, ["A", "B", "C"], move=move)
    for state, probability in zip("ABC", chain.stationary, strict=True):
        show(f"{rule}: P({state})", run.draws == state, probability)
    show_time(f"{rule}: autocorrelation time of A", run.draws == "A", chain.autocorrelation_time([1, 0, 0]))
