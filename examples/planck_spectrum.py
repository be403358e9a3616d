"""The spectrum of a cavity as hot as the Sun's surface, from a chain on the photons in each mode."""

import hastings as hs

spectrum = hs.particles.planck_spectrum(5772, steps=20_000_000, seed=1)

print(f"Peak frequency: {spectrum.peak_frequency} Hz, and Wien's law has {5.878925758e10 * 5772:.5g}")
print(f"Peak wavelength: {spectrum.peak_wavelength} m, and Wien's law has {2.897771955e-3 / 5772:.5g}")
print(f"Stefan-Boltzmann constant: {spectrum.stefan_boltzmann} W m⁻² K⁻⁴, and SI has 5.67037e-08")
for frequency, limit in zip(spectrum.frequency, spectrum.upper_limit, strict=True):
    if limit > 0:
        print(f"Never excited at {frequency:.3g} Hz: below {limit:.2g} J m⁻³ Hz⁻¹")

spectrum.plot().savefig("planck_spectrum.png")
