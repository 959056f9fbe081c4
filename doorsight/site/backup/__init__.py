"""A whole site in one file, under a passphrase."""
