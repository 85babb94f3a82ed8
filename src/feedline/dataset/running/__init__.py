"""Reading pieces of files and taking them through the steps."""
