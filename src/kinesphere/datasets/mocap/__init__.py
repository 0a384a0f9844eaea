"""Motion capture files, brought onto the project's skeleton."""
