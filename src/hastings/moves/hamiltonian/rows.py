"""The rows of ``Group.lanes``, each of which has one number for each walker of the group."""

WALKER, STEP = 0, 1
"""Its place in the block, and the length of its leapfrog step."""
ALIVE, FAILED, INSIDE = 2, 3, 4
"""1 or 0: whether it is still running, whether it has just failed, and whether it is in the support."""
POTENTIAL, LOG_MASS = 5, 6
"""At the last kick, or NaN if that was at a wall; and the log determinant of the followers' masses."""
KINETIC, AT_START, AT_END = 7, 8, 9
"""The kinetic energy in the last drift, and at its two ends."""
FIRST_KINETIC, LAST_KINETIC, LAST_RISE = 10, 11, 12
"""At the trajectory's start, in the drift before, and its change in the kick before."""
LEAST_ENERGY, MOST_ENERGY, LEAST_KINETIC, MOST_KINETIC, ROUGHNESS = 13, 14, 15, 16, 17
"""So far. The last is the largest second difference of the kinetic energy."""
WALLS, WALLS_IN_A_ROW, CALLS = 18, 19, 20
PLACE = 21
"""Where it last was, as a suspect and a side."""
COUNT = 22
