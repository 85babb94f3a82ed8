"""The kinds of feature. Each states only its own rule; `base` does the rest."""
