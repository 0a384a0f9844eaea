"""The PyTorch networks. Tracking never imports this package."""
