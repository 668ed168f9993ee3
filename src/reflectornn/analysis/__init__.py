"""What the paper does with n and k once it has them: excitons, causality, sensitivity and scores."""
