"""From pictures to faces and their features."""
