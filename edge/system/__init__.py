"""Files, locks, threads, clocks and systemd: what any service needs of its machine."""
