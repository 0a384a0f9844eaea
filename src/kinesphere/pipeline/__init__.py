"""Offline and live tracking from a source to a `Motion`."""
