"""A site's promises, with real daemons and relays on loopback."""
