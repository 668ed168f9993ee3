"""Models all that surrounds the film, stated or hidden, and the light that falls on it."""
