"""Runs that survive errors and interrupts: of one file, of many files, and of a camera or a stream."""
