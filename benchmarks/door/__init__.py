"""Open-set accuracy: misses, the stranger rate, and the safety of learning."""
