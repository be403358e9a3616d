import numpy as np
import pytest

from hastings.adaptation.trials import Trials
from hastings.engine.streams import seed_streams
from hastings.execution.runner import Local, Runner
from hastings.model.compiling import build_model
from hastings.model.density import describe_density
from hastings.moves.binding import bind_call


@pytest.fixture
def prepare():
    """What warm-up starts from: the trials, the program and a crowd."""

    def prepare(log_density, init, move, walkers=32):
        program = bind_call(log_density, init, (), None, None, None, move, walkers, 1)
        density = describe_density(log_density, (), {}, False, program.space, program.start[0]).density
        model = build_model(program.space, (density, *program.functions), ())
        trials = Trials(Runner(model, Local(model, 1)))
        return trials, program, trials.crowd_at(program.start, seed_streams(np.random.SeedSequence(1), walkers))

    return prepare
