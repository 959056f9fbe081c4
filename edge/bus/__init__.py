"""How events get from a door to its subscribers: the sockets and their keys."""
