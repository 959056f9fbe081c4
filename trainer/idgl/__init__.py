"""IDGL: prototypes P and the variation dictionary V."""
