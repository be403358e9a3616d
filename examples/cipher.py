"""Break a substitution cipher. A key is weighed by how often English puts each letter after another."""

import re
from pydoc_data.topics import topics  # Python's own manual serves as a sample of English

import numpy as np

import hastings as hs

ALPHABET = " abcdefghijklmnopqrstuvwxyz"
MESSAGE = """It is interesting to contemplate an entangled bank, clothed with many plants of many kinds, with birds
singing on the bushes, with various insects flitting about, and with worms crawling through the damp earth, and to
reflect that these elaborately constructed forms, so different from each other, and dependent on each other in so
complex a manner, have all been produced by laws acting around us. There is grandeur in this view of life, with its
several powers, having been originally breathed into a few forms or into one."""  # Darwin, 1859


def numbers(text):
    return np.array([ALPHABET.index(letter) for letter in re.sub("[^a-z]+", " ", text.lower())])


english, pairs = numbers(" ".join(topics.values())), np.ones((27, 27))
np.add.at(pairs, (english[:-1], english[1:]), 1)
log_next = np.log(pairs / pairs.sum(axis=1, keepdims=True))
secret = np.random.default_rng(0).permutation(27)[numbers(MESSAGE)]


def log_likelihood(p, secret):
    return np.sum(log_next[p["key"][secret[:-1]], p["key"][secret[1:]]])


run = hs.sample(log_likelihood, {"key": hs.params.Permutation(27)}, secret, seed=1)
for text in (secret, run.best["key"][secret]):
    print("".join(ALPHABET[k] for k in text), end="\n\n")
print(run.describe(), "- converged" if run.converged else run.problems)
