"""A site: the folder on the workstation, and every change that is made to it. `site.Site` is the way in."""
