"""Correct and faulty moves on structured states, for the tests and benchmarks.

A fault names its ``twin``: a correct move on the same target, against which its real effect can be measured.
"""

import math
import warnings

import numpy as np
from kernels import Case, symmetric

import hastings as hs
from hastings import params
from hastings.moves import Cycle, Mixture, Step
from hastings.proposals import Custom

HALF_LOG_2PI = math.log(2 * math.pi) / 2


def with_ratio(draw, discrete=False):
    return Custom(draw, returns_ratio=True, discrete=discrete)


# Permutations


def tour(cities, move, beta=2.0):
    """``move(distances, nearest)`` makes it. The target does not say that a state is a permutation."""
    places = np.random.default_rng(0).random((cities, 2))
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    made = move(distances, np.argsort(distances, axis=1)[:, 1:6])
    return Case(lambda t: -beta * np.sum(distances[t, np.roll(t, 1)]), np.arange(cities), made)


def reversed_between(t, i, j):
    y = t.copy()
    y[i : j + 1] = t[i : j + 1][::-1]
    return y


def two_opt(rng, t):
    i, j = rng.integers(len(t)), rng.integers(len(t))
    return reversed_between(t, min(i, j), max(i, j))


def guided_two_opt(distances, nearest):
    def guided(rng, t):
        if rng.random() < 0.8:
            return two_opt(rng, t)
        a = rng.integers(len(t))
        b = np.argmax(t == nearest[t[a], rng.integers(5)])
        return reversed_between(t, min(a, b) + 1, max(a, b))

    return symmetric(guided, True)


def pick(rng, weights):
    return np.argmax(np.cumsum(weights) > rng.random() * np.sum(weights))


def long_edges_first(power):
    """Swaps a city, picked by the length of its edge, with any other. Right for a power of 1."""

    def move(distances, nearest):
        def draw(rng, t):
            edges = distances[t, np.roll(t, 1)]
            y, i, j = t.copy(), pick(rng, edges), rng.integers(len(t))
            y[i], y[j] = t[j], t[i]
            new = distances[y, np.roll(y, 1)]
            return y, power * np.log((new[i] + new[j]) / np.sum(new) / (edges[i] + edges[j]) * np.sum(edges))

        return with_ratio(draw, True)

    return move


def moved_to(t, i, j):
    y = t.copy()
    y[min(i, j) : max(i, j) + 1] = np.roll(t[min(i, j) : max(i, j) + 1], 1 if j < i else -1)
    return y


def insertion(rng, t):
    return moved_to(t, rng.integers(len(t)), rng.integers(len(t)))


def ranking(draw):
    """A Mallows law by Spearman's footrule, on a named permutation."""
    move = symmetric(lambda rng, p: draw(rng, p["order"]))
    return Case(lambda p: -0.3 * np.sum(np.abs(p["order"] - np.arange(9))), {"order": params.Permutation(9)}, move)


def smaller_to_the_front(rng, t):
    i, j = rng.integers(len(t)), rng.integers(len(t))
    return moved_to(t, max(i, j), min(i, j)) if t[max(i, j)] < 2 and rng.random() < 0.5 else moved_to(t, i, j)


# Spins

SIDE = 6


def field(s):
    return np.roll(s, 1, 0) + np.roll(s, -1, 0) + np.roll(s, 1, 1) + np.roll(s, -1, 1)


def ising(x):
    s = x.reshape(SIDE, SIDE)
    return 0.125 * np.sum(s * field(s))


def spins(move):
    return Case(ising, np.resize([1, -1], SIDE**2), move, observe={"magnetisation": lambda x: np.mean(x)})


def named_ising(p):
    s = 2 * p["up"] - 1
    return 0.125 * np.sum(s * field(s))


def flip_on_the_grid(rng, p):
    up, i, j = p["up"].copy(), rng.integers(8), rng.integers(8)
    up[i, j] = 1 - up[i, j]
    return up


def unhappiness(x):
    s = x.reshape(SIDE, SIDE)
    return (5.0 - s * field(s)).ravel()


def informed_flip(normalised):
    def draw(rng, x):
        y, weights = x.copy(), unhappiness(x)
        i = pick(rng, weights)
        y[i] = -x[i]
        new = unhappiness(y)
        return y, np.log(new[i] / weights[i]) + normalised * np.log(np.sum(weights) / np.sum(new))

    return with_ratio(draw, True)


def exchange_neighbours(tries):
    """Kawasaki's, which keeps the magnetisation. Right with one try at finding two that differ."""

    def draw(rng, x):
        y = x.copy()
        for _ in range(tries):
            i, j = rng.integers(SIDE), rng.integers(SIDE)
            a = i * SIDE + j
            b = (i + 1) % SIDE * SIDE + j if rng.random() < 0.5 else i * SIDE + (j + 1) % SIDE
            if x[a] != x[b]:
                y[a], y[b] = x[b], x[a]
                break
        return y

    return symmetric(draw, True)


def metropolis_flip(coupling):
    def step(rng, x):
        y, i, j = x.copy(), rng.integers(SIDE), rng.integers(SIDE)
        s = y.reshape(SIDE, SIDE)
        around = s[i - 1, j] + s[(i + 1) % SIDE, j] + s[i, j - 1] + s[i, (j + 1) % SIDE]
        if rng.random() < np.exp(-2 * coupling * s[i, j] * around):
            y[i * SIDE + j] *= -1
        return y

    return Step(step, discrete=True)


def ring_cluster(chance):
    """Wolff's step on a ring of ten spins with a coupling of 1/2. Right for a chance of 1 - exp(-1)."""

    def step(rng, x):
        y, first = x.copy(), rng.integers(10)
        y[first] = -x[first]
        for way in (1, -1):
            i = (first + way) % 10
            while y[i] == x[first] and rng.random() < chance:
                y[i], i = -x[first], (i + way) % 10
        return y

    return Case(lambda x: 0.5 * np.sum(x * np.roll(x, 1)), np.ones(10), Step(step, discrete=True))


# Self-avoiding walks: the sites after the origin. The target does not say that bonds have length 1.

BONDS = 10
TURNS = np.array(
    [[0, -1, 1, 0], [0, 1, -1, 0], [-1, 0, 0, -1], [1, 0, 0, -1], [-1, 0, 0, 1], [0, 1, 1, 0], [0, -1, -1, 0]]
)
WAYS = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])


def sites(x):
    w = np.zeros((BONDS + 1, 2), np.int64)
    w[1:] = x.reshape(-1, 2)
    return w


def avoids_itself(x):
    w = sites(x)
    for i in range(BONDS + 1):
        for j in range(i):
            if w[i, 0] == w[j, 0] and w[i, 1] == w[j, 1]:
                return -np.inf
    return 0.0


def polymer(move):
    straight = np.c_[np.arange(1, BONDS + 1), np.zeros(BONDS, int)].ravel()
    return Case(avoids_itself, straight, move, observe={"squared length": lambda x: x[-2] ** 2 + x[-1] ** 2})


def pivot(rng, x):
    w, k, turn = sites(x), rng.integers(BONDS), TURNS[rng.integers(7)]
    for i in range(k + 1, BONDS + 1):
        a, b = w[i, 0] - w[k, 0], w[i, 1] - w[k, 1]
        w[i, 0], w[i, 1] = w[k, 0] + turn[0] * a + turn[1] * b, w[k, 1] + turn[2] * a + turn[3] * b
    return w[1:].ravel()


def slither(rng, x):
    w, way = sites(x), WAYS[rng.integers(4)]
    v = w.copy()
    if rng.random() < 0.5:
        v[:-1], v[-1] = w[1:], w[-1] + way
    else:
        v[1:], v[0] = w[:-1], w[0] + way
    return (v[1:] - v[0]).ravel()


def until_allowed(draw):
    def retry(rng, x):
        while True:
            y = draw(rng, x)
            if avoids_itself(y) == 0:
                return y

    return symmetric(retry, True)


def free_ways(w, i):
    free = np.ones(4)
    for k in range(4):
        for j in range(i):
            if w[j, 0] == w[i - 1, 0] + WAYS[k, 0] and w[j, 1] == w[i - 1, 1] + WAYS[k, 1]:
                free[k] = 0.0
    return free


def regrowth(power):
    """Rosenbluth's, of up to five bonds, each to a free site. Right for a power of 1."""

    def regrow(rng, x):
        old, new, ratio = sites(x), sites(x), 0.0
        for i in range(BONDS - rng.integers(5), BONDS + 1):
            free = free_ways(new, i)
            if np.sum(free) == 0:
                return x.copy(), 0.0
            new[i] = new[i - 1] + WAYS[pick(rng, free)]
            ratio += np.log(np.sum(free) / np.sum(free_ways(old, i)))
        return new[1:].ravel(), power * ratio

    return Cycle(with_ratio(regrow, True), symmetric(slither, True))


# Tables with fixed margins, which the targets do not state

COUNTS = np.array([3, 1, 0, 1, 1, 2, 1, 0, 0, 1, 3, 1])
LOG_FACTORIALS = np.array([math.lgamma(k + 1) for k in range(20)])


def contingency(move):
    def log_density(x):
        return -np.inf if np.min(x) < 0 else -np.sum(LOG_FACTORIALS[x])

    return Case(log_density, COUNTS, move, observe={"empty cells": lambda x: np.sum(x == 0)})


def on_a_minor(rng, x):
    y, i, j = x.copy(), rng.integers(3), rng.integers(4)
    k, m = (i + 1 + rng.integers(2)) % 3, (j + 1 + rng.integers(3)) % 4
    y[4 * i + j], y[4 * k + m] = x[4 * i + j] + 1, x[4 * k + m] + 1
    y[4 * i + m], y[4 * k + j] = x[4 * i + m] - 1, x[4 * k + j] - 1
    return y


def until_not_negative(rng, x):
    while True:
        y = on_a_minor(rng, x)
        if np.min(y) >= 0:
            return y


def exchanged_labels(power):
    """Two people swap columns, so a cell is picked by its count. Right for a power of 1."""

    def draw(rng, x):
        y, a, b = x.copy(), pick(rng, x), pick(rng, x)
        if a // 4 == b // 4 or a % 4 == b % 4:
            return y, 0.0
        c, d = a // 4 * 4 + b % 4, b // 4 * 4 + a % 4
        y[a], y[b], y[c], y[d] = x[a] - 1, x[b] - 1, x[c] + 1, x[d] + 1
        return y, power * np.log(y[c] * y[d] / (x[a] * x[b]))

    return with_ratio(draw, True)


# Births and deaths: the count, and then the slots


def log_normal(v, sd=1.0):
    return -0.5 * (v / sd) ** 2 - math.log(sd) - HALF_LOG_2PI


def counted(log_density, init, move):
    return Case(log_density, init, move, observe={"count": lambda x: x[0]})


def nudge(rng, x):
    y = x.copy()
    if x[0] > 0:
        y[1 + rng.integers(int(x[0]))] += rng.normal()
    return y


def nested(constant=HALF_LOG_2PI, sd=1.0, padded=True, forced=False):
    """One to four normal coefficients. The last is born or dies. If ``forced``, the ends have no choice."""

    def log_density(x):
        k = int(x[0])
        if k < 1 or k > 4 or (padded and np.any(x[1 + k :] != 0)):
            return -np.inf
        return np.sum(log_normal(x[1 : 1 + k] - 0.5))

    def birth_or_death(rng, x):
        y, k = x.copy(), int(x[0])
        if k == 1 if forced and k in (1, 4) else rng.random() < 0.5:
            y[0] = k + 1
            if k < 4:
                y[k + 1] = sd * rng.normal()
        else:
            y[0], y[k] = k - 1, 0.0 if padded else x[k]
        return y

    def log_q(to, given):
        return -0.5 * to[int(to[0])] ** 2 - constant if to[0] > given[0] else 0.0

    return counted(log_density, [1, 0, 0, 0, 0.0], Cycle(Custom(birth_or_death, log_q), symmetric(nudge)))


def gas(extra=1, as_sets=False):
    """An ideal gas with a mean of 3, in one step. It adds at the end and deletes anywhere. Right for an extra of 1."""

    def log_density(x):
        n = int(x[0])
        if n < 0 or n > 15 or np.any(x[1:] < 0) or np.any(x[1:] > 1) or np.any(x[1 + n :] != 0):
            return -np.inf
        return n * math.log(3.0) - (0.0 if as_sets else LOG_FACTORIALS[n])

    def insert_or_delete(rng, x):
        y, n = x.copy(), int(x[0])
        if rng.random() < 0.5:
            if n < 15 and rng.random() * (n + extra) < 3:
                y[0], y[1 + n] = n + 1, rng.random()
        elif n > 0 and rng.random() < n / 3:
            y[1 + rng.integers(n)] = x[n]
            y[0], y[n] = n - 1, 0.0
        return y

    return counted(log_density, np.zeros(16), Step(insert_or_delete))


GRID = np.linspace(0, 10, 12)
SPECTRUM = 1.5 * np.exp(-0.5 * (GRID - 3) ** 2) + np.exp(-0.5 * (GRID - 7) ** 2)


def lines(width=10.0, choice=0.0):
    """Up to five lines, each a place and a height, born from the prior. Right for a width of 10 and a choice of 0."""

    def log_density(x):
        k = int(x[0])
        if k < 0 or k > 5 or np.any(x[1 : 1 + 2 * k] <= 0) or np.any(x[1 : 1 + 2 * k : 2] > 10):
            return -np.inf
        model, total = np.zeros(12), 0.0
        for i in range(k):
            model += x[2 + 2 * i] * np.exp(-0.5 * (GRID - x[1 + 2 * i]) ** 2)
            total -= x[2 + 2 * i] + math.log(10.0)
        return total - 0.5 * np.sum(((SPECTRUM - model) / 0.7) ** 2)

    def birth_or_death(rng, x):
        y, k = x.copy(), int(x[0])
        if rng.random() < 0.5:
            if k == 5:
                return y, 0.0
            y[0], y[1 + 2 * k], y[2 + 2 * k] = k + 1, 10 * rng.random(), rng.exponential()
            return y, y[2 + 2 * k] + math.log(width) + choice * math.log(k + 1)
        if k == 0:
            return y, 0.0
        i = rng.integers(k)
        y[1 + 2 * i], y[2 + 2 * i] = x[2 * k - 1], x[2 * k]
        y[0], y[2 * k - 1], y[2 * k] = k - 1, 0.0, 0.0
        return y, -x[2 + 2 * i] - math.log(width) - choice * math.log(k)

    return counted(log_density, np.zeros(11), with_ratio(birth_or_death))


def change_points(choice=1.0):
    """Up to six sorted times in (0, 1), with a Poisson count. A death picks one of k. Right for a choice of 1."""

    def log_density(x):
        k = int(x[0])
        if k < 0 or k > 6 or np.any(np.diff(x[1 : 1 + k]) <= 0) or np.any(x[1:] < 0) or np.any(x[1:] > 1):
            return -np.inf
        return k * math.log(2.0) + np.sum(x[1 : 1 + k] - 0.5)

    def birth_or_death(rng, x):
        y, k = x.copy(), int(x[0])
        if rng.random() < 0.5:
            if k < 6:
                y[0], y[1 + k] = k + 1, rng.random()
                y[1 : 2 + k] = np.sort(y[1 : 2 + k])
        elif k > 0:
            i = 1 + rng.integers(k)
            y[i:k] = x[i + 1 : k + 1]
            y[0], y[k] = k - 1, 0.0
        return y

    def log_q(to, given):
        return -choice * np.log(given[0]) if to[0] < given[0] else 0.0

    return counted(log_density, np.zeros(7), Custom(birth_or_death, log_q))


EFFECTS = np.array([2.0, 0.0, 0.5, -1.0, 0.0])


def selection(constant=HALF_LOG_2PI):
    """Five flags, and a coefficient for each that is on."""

    def log_density(x):
        return np.sum(x[:5] * log_normal(x[5:], 2.0)) - 0.5 * np.sum((EFFECTS - x[5:]) ** 2)

    def toggle(rng, x):
        y, j = x.copy(), rng.integers(5)
        y[j], y[5 + j] = 1 - x[j], 0.0 if x[j] else rng.normal()
        return y

    def log_q(to, given):
        return np.sum((to[:5] > given[:5]) * (-0.5 * to[5:] ** 2 - constant))

    return Case(log_density, np.zeros(10), Custom(toggle, log_q), observe={"count": lambda x: np.sum(x[:5])})


def first_free_slot():
    """Three flags and their values. A birth fills the first free slot, and the target counts the patterns."""

    def log_density(x):
        return np.sum(x[:3] * log_normal(x[3:])) - (math.log(3.0) if 0 < np.sum(x[:3]) < 3 else 0.0)

    def birth_or_death(rng, x):
        y, k = x.copy(), np.sum(x[:3])
        if k == (3 if (born := rng.random() < 0.5) else 0):
            return y, 0.0
        j = np.argmin(x[:3]) if born else pick(rng, x[:3])
        y[j], y[3 + j] = 1 - x[j], rng.normal() if born else 0.0
        patterns = math.log(3.0) * (float(0 < np.sum(y[:3]) < 3) - float(0 < k < 3))
        return y, patterns + (-log_normal(y[3 + j]) if born else log_normal(x[3 + j]))

    return Case(log_density, np.zeros(6), with_ratio(birth_or_death))


# Splits and merges


def means(jacobian=2.0, drawn=0.7):
    """One to five normal means. One splits into m - u and m + u, and any two merge. Right as it stands."""

    def log_density(x):
        k = int(x[0])
        return np.sum(log_normal(x[1 : 1 + k])) if 1 <= k <= 5 else -np.inf

    def split_or_merge(rng, x):
        y, k = x.copy(), int(x[0])
        i = 1 + rng.integers(k)
        if rng.random() < 0.5:
            if k == 5:
                return y, 0.0
            u = drawn * rng.normal()
            y[0], y[i], y[k + 1] = k + 1, x[i] - u, x[i] + u
            return y, math.log(jacobian) - log_normal(u, 0.7)
        if k == 1:
            return y, 0.0
        j = 1 + (i + rng.integers(k - 1)) % k
        y[i] = (x[i] + x[j]) / 2
        y[j] = y[k]
        y[0], y[k] = k - 1, 0.0
        return y, log_normal((x[j] - x[i]) / 2, 0.7) - math.log(jacobian)

    return counted(log_density, [3, 0, 0, 0, 0, 0.0], Mixture(with_ratio(split_or_merge), symmetric(nudge)))


def masses(power=1.0, total=None):
    """The last of one to four masses splits in a uniform ratio. Right for a power of 1, the Jacobian's.

    They are exponential, or uniform on the simplex if their ``total`` is 1.
    """

    def log_density(x):
        k = int(x[0])
        if k < 1 or k > 4 or np.any(x[1 : 1 + k] <= 0):
            return -np.inf
        return LOG_FACTORIALS[k - 1] if total else -np.sum(x[1 : 1 + k])

    def split_or_merge(rng, x):
        y, k = x.copy(), int(x[0])
        if k == (4 if (split := rng.random() < 0.5) else 1):
            return y, 0.0
        if split:
            u = rng.random()
            y[0], y[k], y[k + 1] = k + 1, u * x[k], (1 - u) * x[k]
            return y, power * np.log(x[k])
        y[0], y[k - 1], y[k] = k - 1, x[k - 1] + x[k], 0.0
        return y, -power * np.log(y[k - 1])

    def normalised(rng, x):
        y, ratio = split_or_merge(rng, x)
        y[1:] /= np.sum(y[1:])
        return y, ratio

    move = with_ratio(normalised if total else split_or_merge)
    return counted(log_density, [1, 1, 0, 0, 0.0], move if total else Cycle(move, symmetric(nudge)))


def seated(rng, z):
    """One of six customers takes a table by the Chinese restaurant's rule. A new table has the first free label."""
    y, i = z.copy(), rng.integers(6)
    sizes = table_sizes(z)
    sizes[z[i]] -= 1
    sizes[np.argmin(sizes)] = 1.0
    y[i] = pick(rng, sizes)
    return y


def table_sizes(z):
    sizes = np.zeros(6)
    for label in z:
        sizes[label] += 1
    return sizes


def restaurant(z):
    return np.sum(LOG_FACTORIALS[np.maximum(table_sizes(z) - 1, 0).astype(np.int64)])


def listed_sites(rng, x):
    """The count and then up to four sites of 1..5, added at the end and deleted anywhere."""
    y, k = x.copy(), x[0]
    if rng.random() < 0.5:
        if k < 4:
            y[0], y[1 + k] = k + 1, 1 + rng.integers(5)
    elif k > 0:
        y[1 + rng.integers(k)] = x[k]
        y[0], y[k] = k - 1, 0
    return y, (y[0] - k) * math.log(5.0)


# Real states with a constraint that the target does not state


def turn_a_bond(rng, x):
    """Of a chain of three unit bonds in the plane."""
    y, i, angle = x.copy(), rng.integers(3), 2 * np.pi * rng.random()
    bond = x[2 * i : 2 * i + 2] - (x[2 * i - 2 : 2 * i] if i else np.zeros(2))
    y[2 * i :: 2] += np.cos(angle) - bond[0]
    y[2 * i + 1 :: 2] += np.sin(angle) - bond[1]
    return y


CORRECT = {
    "2-opt, 30 cities": tour(30, lambda *_: symmetric(two_opt, True)),
    "2-opt, 10 cities": tour(10, lambda *_: symmetric(two_opt, True)),
    "long edges first": tour(10, long_edges_first(1.0)),
    "insertion": ranking(insertion),
    "flip on a named grid": Case(
        named_ising, {"up": params.Integer(0, low=0, high=1, shape=(8, 8))}, symmetric(flip_on_the_grid)
    ),
    "informed flip": spins(informed_flip(1.0)),
    "Kawasaki": spins(exchange_neighbours(1)),
    "Metropolis flip in one step": spins(metropolis_flip(0.25)),
    "Wolff": ring_cluster(1 - math.exp(-1)),
    "pivot": polymer(symmetric(pivot, True)),
    "slither": polymer(symmetric(slither, True)),
    "regrowth": polymer(regrowth(1.0)),
    "minor": contingency(symmetric(on_a_minor, True)),
    "exchanged labels": contingency(exchanged_labels(1.0)),
    "nested": nested(),
    "nested, with stale slots": nested(padded=False),
    "gas": gas(),
    "lines": lines(),
    "change points": change_points(),
    "selection": selection(),
    "means": means(),
    "masses": masses(),
    "gas, as sets": gas(as_sets=True),
    "first free slot": first_free_slot(),
    "restaurant": Case(restaurant, np.zeros(6), Step(seated, discrete=True), (0, 5)),
    "a list of sites": Case(lambda x: -1.7 * x[0], np.zeros(5), with_ratio(listed_sites, True)),
    "weights that sum to 1": masses(total=1),
    "unit bonds": Case(lambda x: 0.5 * x[4] - 0.1 * np.sum(x * x), [1, 0, 2, 0, 3, 0.0], symmetric(turn_a_bond)),
    "sorted, unstated": Case(
        lambda x: -0.5 * np.sum(x * x), [-1, 0, 1.0], symmetric(lambda rng, x: np.sort(x + rng.normal(size=3)))
    ),
}
UNDECIDED = {
    "gas, as sets": "unordered sets",
    "first free slot": "no way back",
    "restaurant": "labels",
    "a list of sites": "list that it reorders",
    "weights that sum to 1": "sum of 1",
    "unit bonds": "constraint|curved",
    "sorted, unstated": "in order",
}
"""Correct moves that the audit cannot decide, with words from the reason that it gives."""

FAULTY = {
    "guided 2-opt, 30 cities": (tour(30, guided_two_opt), "2-opt, 30 cities"),
    "guided 2-opt, 10 cities": (tour(10, guided_two_opt), "2-opt, 10 cities"),
    "long edges first, no term": (tour(10, long_edges_first(0.0)), "long edges first"),
    "insertion favours the front": (ranking(smaller_to_the_front), "insertion"),
    "informed flip, no normaliser": (spins(informed_flip(0.0)), "informed flip"),
    "Kawasaki, retried": (spins(exchange_neighbours(100)), "Kawasaki"),
    "Metropolis flip, too cold": (spins(metropolis_flip(0.3)), "Metropolis flip in one step"),
    "Wolff, half the coupling": (ring_cluster(1 - math.exp(-0.5)), "Wolff"),
    "pivot, retried": (polymer(until_allowed(pivot)), "pivot"),
    "slither, retried": (polymer(until_allowed(slither)), "slither"),
    "regrowth, no weights": (polymer(regrowth(0.0)), "regrowth"),
    "minor, retried": (contingency(symmetric(until_not_negative, True)), "minor"),
    "exchanged labels, inverted": (contingency(exchanged_labels(-1.0)), "exchanged labels"),
    "exchanged labels, 97% of the term": (contingency(exchanged_labels(0.97)), "exchanged labels"),
    "nested, constant dropped": (nested(constant=0.0), "nested"),
    "nested, constant 2% off": (nested(constant=0.9), "nested"),
    "nested, born too wide": (nested(sd=1.5), "nested"),
    "nested, forced at the ends": (nested(forced=True), "nested"),
    "stale slots, constant dropped": (nested(constant=0.0, padded=False), "nested, with stale slots"),
    "gas, N for N + 1": (gas(extra=0), "gas"),
    "lines, width left out": (lines(width=1.0), "lines"),
    "lines, k + 1 too many": (lines(choice=1.0), "lines"),
    "change points, no 1/k": (change_points(choice=0.0), "change points"),
    "selection, constant dropped": (selection(constant=0.0), "selection"),
    "means, no Jacobian": (means(jacobian=1.0), "means"),
    "means, split too wide": (means(drawn=1.2), "means"),
    "masses, no Jacobian": (masses(power=0.0), "masses"),
}
"""Each with the name of its twin."""


def real_shift(name, draws=4000):
    """Of the log-density or an observed quantity, whichever is larger, and its standard error. Both are in sd."""
    faulty, twin = FAULTY[name]
    options = {"seed": 1, "audit": False, "search": False, "warmup": 2000, "draws": draws, "thin": 5, "threads": 1}
    with warnings.catch_warnings(action="ignore"):
        runs = [
            hs.sample(case.log_density, case.init, move=case.move, observe=case.observe, **options)
            for case in (faulty, CORRECT[twin])
        ]
    quantities = [[run.log_density for run in runs], *([run[key] for run in runs] for key in faulty.observe or ())]
    return max(
        (
            abs(wrong.mean() - right.mean()) / right.std(),
            math.hypot(*map(hs.diagnostics.mcse_mean, (wrong, right))) / right.std(),
        )
        for wrong, right in quantities
        if right.std() > 0
    )
