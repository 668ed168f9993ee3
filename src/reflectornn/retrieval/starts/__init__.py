"""These fast searches find the starting points of full fits."""
