"""What a site keeps beside its bundle: the record of training, the log of changes, settings and a lock."""
