"""Learning vocabularies, means and boundaries from data."""
