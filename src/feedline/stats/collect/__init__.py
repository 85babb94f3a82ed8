"""What statistics gather from each piece."""
