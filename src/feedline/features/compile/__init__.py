"""Features as operations of a program."""
