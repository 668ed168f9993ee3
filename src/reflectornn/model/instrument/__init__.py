"""Models all that lies between the sample and the numbers in a file."""
