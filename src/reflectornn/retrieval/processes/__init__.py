"""Fits films that grow, swell or switch. All frames share a few unknowns, and each frame has one amount."""
