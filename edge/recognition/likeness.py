"""When two views are of one face. These are cosines between centered features, which are near 0 for two people."""

MAYBE_SAME_FACE = 0.34  # views of one person that are seconds apart, or partly hidden, seldom fall under it
SAME_FACE = 0.5  # two people seldom reach it
SAME_VIEW = 0.9  # the second view adds nothing to the first
