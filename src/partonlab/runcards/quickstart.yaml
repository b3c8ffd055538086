# How much of a fit's uncertainty is data-driven? Toy fits, no download.
meta:
  title: How much of the uncertainty is data-driven?
  author: partonlab quickstart

# For your own fits, give n3fit fit folders or LHAPDF names.
pairs:
  - {fits: [demo_a, demo_b], label: Efficient}
  - {fits: [demo_basic_a, demo_basic_b], label: Basic}
  - {fits: [demo_a, demo_basic_a], label: Efficient ○ Basic}

flavours: [g, u, ubar, d, dbar, s]
Q0: 1.7
xmin: 1e-5
npoints: 100
template: correlations.md
