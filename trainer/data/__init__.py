"""From the operator's folders to features."""
