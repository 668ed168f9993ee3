"""From spectra to n and k: calibration, tracking and the methods."""
