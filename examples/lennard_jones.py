"""A Lennard-Jones liquid beside NIST's values, and then with the potential written by hand."""

import hastings as hs

# NIST Standard Reference Simulation Website: cut at 3, with long-range corrections, for 500 particles.
state = {"n": 256, "density": 0.776, "temperature": 0.85}
NIST = {"energy": "-5.5121 ± 0.0005", "pressure": "0.0068 ± 0.0018"}


def lennard_jones(r):
    return 4 * (r**-12 - r**-6)


run = hs.particles.sample(hs.particles.LennardJones(cutoff=3.0), **state, ess=400, warmup=500, walkers=2, seed=1)
print(run)
for name, published in NIST.items():
    print(f"{name}: {run.mean(name)} for 256 particles, and NIST has {published} for 500")

run.radial_distribution.plot().savefig("radial_distribution.png")
run.write_xyz("liquid.xyz")

own = hs.particles.Pair(lennard_jones, cutoff=3.0, tail=True)
print("Total energy of the last frame:", hs.particles.measure(own, hs.particles.read_xyz("liquid.xyz")).energy)
