"""A site: its record, and every change that is made to it. `site.Site` is the way in."""
