"""Random programs that alias, edit, branch and loop either give Python's values or are refused."""

import random

import numpy as np
from compile.blocks import assert_agrees

from hastings.compile.call import NotCompiled

POINTS = np.random.default_rng(0).normal(size=(9, 4))
NUMBERS = ["{s}", "{a}[{i}]", "np.sum({A})", "np.sin({S}) + {s}", "{a} @ {a} / 99", "0.5", "1", "{l}[-1]", "len({l})"]
ARRAYS = [
    *("{a}", "{a}", "{a}[::-1]", "{a}.copy()", "np.zeros(4)", "np.arange(4.0)", "np.tanh({A})", "{A} * 0.5 + {a}"),
    *("{a} - {S}", "np.exp(-abs({A}))", "np.where({a} > 0, {a}, {S})", "({a} if {S} > 0 else {A})", "m[{i}]", "m.T[1]"),
    *("{a}[[1, 0, 3, 3]]", "np.cos(m @ {a})", "helper({A}, {S})"),
]
STATEMENTS = [
    *("{a} = {A}", "{a} = {A}", "{a} += {A}", "{a} *= 0.5", "{a}[{i}] = {S}", "{a}[1:] = {a}[:-1]", "{s} = {S}"),
    *("{s} += {S}", "{a}, {a} = {A}, {A}", "m[{i}] = {A}", "{a}[{a} > 0] = {S}", "{l}.append({S})", "{l} = {l}"),
    *("{l} = [{S}, {S}]", "{l}[0] = {S}", "d['v'] = {A}", "{a} = d['v']"),
]
BLOCKS = [
    "if {S} > 0.3:",
    "if {S} > 0.3:",
    "for i in range(2):",
    "for i in range(11):",
    "for i in range(int(abs(x0) * 3)):",
]
START = """
def helper(a, s):
    if s > 0:
        a[0] += 1
        return a
    return a * 0.5

def program(a):
    x0, b, c, m, s, t, i = a[0], a * 2, np.ones(4), np.eye(4), 0, a[1], 1
    p, q, d = [1.0], [a[2], 2.0], {"v": np.cos(a)}
"""


def expand(rng, template):
    choices = {"S": NUMBERS, "A": ARRAYS, "a": "abc", "s": "st", "l": "pq", "i": ["0", "-1", "i % 4"]}
    head, brace, rest = template.partition("{")
    return head + expand(rng, rng.choice(choices[rest[0]])) + expand(rng, rest[2:]) if brace else head


def statements(rng, depth, in_loop):
    for _ in range(rng.randint(2, 5 - depth)):
        if depth < 2 and rng.random() < 0.35:
            header = rng.choice(BLOCKS)
            yield expand(rng, header)
            yield from ("    " + line for line in statements(rng, depth + 1, in_loop or "for" in header))
        elif in_loop and rng.random() < 0.1:
            yield expand(rng, "if {S} > 1: ") + rng.choice(["break", "continue"])
        else:
            yield expand(rng, rng.choice(STATEMENTS))


def source_for(seed):
    rng = random.Random(seed)
    result = ", ".join(rng.sample(["a", "b", "c", "m", "s", "t", "sum(p)", "sum(q)", "d['v']"], 4))
    return START + "".join(f"    {line}\n" for line in [*statements(rng, 0, False), f"return [{result}]"])


def test_random_programs():
    refused = 0
    for seed in range(60):
        exec(source := source_for(seed), scope := {"np": np})
        try:
            assert_agrees(scope["program"], POINTS, rtol=1e-7, atol=1e-9)
        except NotCompiled:
            refused += 1
        except AssertionError as error:
            error.add_note(source)
            raise
    assert refused < 30
