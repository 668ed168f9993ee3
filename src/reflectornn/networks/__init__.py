"""Trains the recurrent network, and runs it with trained weights."""

import os

# ONNX Runtime's telemetry starts as it is imported, which PyTorch's exporter and Lightning may also do.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
