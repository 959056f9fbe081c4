"""What a door does for its workstation: taking bundles and erasures, opening by hand, and the live view."""
