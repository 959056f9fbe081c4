"""The signed file that tells a door who is known: its format, its signature, and taking up a new one."""
