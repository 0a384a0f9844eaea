"""The trajectory optimizer: one solver, and the terms that fit body, hands and wearer to the measured rays."""
