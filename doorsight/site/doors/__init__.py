"""Sync, opening by hand and the live view. It loads none of training's libraries."""
