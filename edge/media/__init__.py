"""Photos and video files, and drawing on pictures."""
