"""Films that grow, swell or switch: a few unknowns that all frames share, and one amount for each frame."""
