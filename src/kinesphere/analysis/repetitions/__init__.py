"""Analysis of the repetitions of an exercise."""
