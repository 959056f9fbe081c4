"""IDGL: prototypes P and the variation dictionary V.

It departs from the paper as follows.

- In place of one n x n problem there is a small one around each face (3 to 6 faces), all sharing F, and labels spread
  within blocks of up to 2,000 faces. A dense Z links everyone weakly, which drowns the labels. The cost also becomes
  linear in n.
- SSLRR sees the features with V's share discounted. Otherwise a face's neighbors include anyone in the same light.
- Eq. 16 lets S be negative; here S >= 0. Negative edges reward disagreement without bound.
- The graph is made symmetric, and L + U gets a ridge of 0.001. Eq. 12 holds only for a symmetric S, and L + U is
  singular where no label reaches.
- The steps are exact ADMM steps on the SVD factors, with a fixed mu, to a residual of 0.01. The printed linearized
  steps, with eta from the Frobenius norm, are tiny, and their mu never grows.
- beta is 1, not 2 and falling each round. In a small neighborhood, 2 makes each face rebuild only itself.
- Round 1 has P+V's estimates as labels at a tiny weight, beside the enrollment labels, and F's columns are scaled to
  equal sums. Later estimates weigh 0.3, against lambda1 = 15; the paper states no weight. Every face needs a label, one
  photo must not take them all, and the graph must be able to overrule an estimate.
- Algorithm 2 rebuilds the enrollment photo; here each face counts by how much it rebuilds all its person's other faces.
  A spoiled photo's own column of Z favors faces that are spoiled alike.
- lambda2 is 0.05 only on Yale B's raw pixels. Elsewhere it is about the largest that keeps a person's low-rank part at
  rank one. With unit-length faces and fewer than 20 a person, 0.05 gives L = 0, so that V is the faces themselves.
- Eq. 19 is solved by 10 ADMM iterations, not by homotopy, and a door codes over a shortlist, not over everyone. A query
  then takes the same time for any face.
- A person whose prototype has a negative cosine with the query explains none of it. With pixels, no cosine is negative.
- lambda3 is 0.001 on pixels, but 0.3 on embeddings. In 128 dimensions a dense code explains anyone.
"""
