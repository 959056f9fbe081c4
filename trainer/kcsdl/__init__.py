"""KCSDL-LDA: each person's atoms."""
