"""What all other folders use: errors, descriptions, and helpers for Arrow data."""
