"""The kinds of feature. Each states only its own rule; its base class does the rest."""
