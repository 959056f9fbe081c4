"""The operator's local web page."""
