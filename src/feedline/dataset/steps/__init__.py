"""The row steps, one to a file."""
