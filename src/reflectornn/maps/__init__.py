"""Maps: a series of spectra at every place of a scan."""
