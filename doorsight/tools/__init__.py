"""The demo, and measuring a bundle."""
