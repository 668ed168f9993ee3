"""Models the film's permittivity as a sum of terms."""
