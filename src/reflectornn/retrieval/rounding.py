"""A value is printed with as many digits as its standard deviation justifies."""

import numpy as np

FINEST = 1e-7  # a smaller deviation is that of a number that was held


def with_deviation(value: float, std: float, unit: str = "") -> str:
    """Return text such as "287.3 +- 1.2 nm", with two significant digits in the standard deviation."""
    if not FINEST < std < np.inf:
        return f"{round(value, 7):z.4g} {unit}".strip()
    decimals = int(np.clip(1 - np.floor(np.log10(std)), 0, 8))
    return f"{value:z.{decimals}f} +- {std:.{decimals}f} {unit}".strip()
