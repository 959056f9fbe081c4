"""KCSDL-LDA: each person's atoms.

It departs from the paper as follows.

- Eq. 13 adds a min and a max, which is not Eq. 11's minimum. Here it is a soft threshold, derived from Eq. 11.
- A row of S is updated in all classes at once, with the terms in the means linearized, not one entry of one class at a
  time. That has the same fixed points, still lowers the objective, and needs no loop over people.
- The between-class term of Eq. 10 is halved. Eq. 10 counts each pair twice and Eq. 11 once, so this is what Eq. 11's
  steps lower.
- An atom that no code uses keeps its column, where Eq. 17 would divide by zero.
- Kernels are scaled so that k(x, x) = 1, with alpha scaled to match. One lambda then means the same in every kernel.
- The paper has twice as many atoms as photos, as do the benchmarks. `train` keeps a few for each person, and first
  merges many faces by k-means, so that a person stays small in the bundle.
- The paper has no test step. The query is coded over all atoms and the smallest residual wins, as in its SRC.
- The paper has no V. With a polynomial or RBF kernel, a variation v has the atom (phi(v) - phi(-v)) / 2, since it is a
  direction and not a face.
"""
