"""What strangers score, and the threshold that follows from it."""
