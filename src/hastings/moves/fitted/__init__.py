"""The default move: a mixture of transport maps fitted to the target, and four kinds of step on it."""
