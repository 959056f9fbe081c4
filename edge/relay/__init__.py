"""The subscriber that opens a lock."""
