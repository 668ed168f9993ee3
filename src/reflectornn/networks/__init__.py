"""The recurrent network: inference on trained weights, and training."""
