import os

from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
