"""Tracking of parts that have their own landmark model, such as hands."""
