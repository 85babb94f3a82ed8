"""What layouts compile to: checks of each piece, and gathers of each batch."""
