"""The network, data and loss of each recipe."""
