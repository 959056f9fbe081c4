"""How events get from a door to its subscribers: the journal, the sockets and their keys."""
