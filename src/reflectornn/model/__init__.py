"""The forward model is spectrum = instrument(observable(sample(dispersion, thicknesses))) + noise."""
