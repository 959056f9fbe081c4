"""The priors that ship, one for each built-in extractor."""
