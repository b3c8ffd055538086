# Figs. 1 to 9 of the correlation paper, arXiv:2110.08274. Toy fits, no download.
#
# For your own fits you need only two. Put them in the first of the `pairs`, and delete the other pairs and every
# optional block that you have no fits for: the report leaves out the sections that lack their inputs.
meta:
  title: Correlation and combination of PDF sets
  author: After Ball, Forte and Stegeman
template: correlation_paper.md
Q0: 1.7
npoints: 100
few_flavours: {flavours: [u, dbar, s, g]}
axes_scales: [{scale: log}, {scale: linear, xmin: 0.01, xmax: 0.8}]

# Figs. 2, 4 and 6: fits to the same data replicas.
pairs:
  - {fits: [demo_a, demo_b], label: Efficient}
  - {fits: [demo_basic_a, demo_basic_b], label: Basic}
  - {fits: [demo_a, demo_basic_a], label: Efficient ○ Basic}

# ---- Everything below is optional. ----

# Fig. 1: a table of your data points. The toys have their own.
# kinematics: FILE.csv

# Fig. 2: one fit of each methodology, in place of all the fits of `pairs`.
methodology_comparison:
  pdfs: [{id: demo_a, label: Efficient}, {id: demo_basic_a, label: Basic}]

# Fig. 3: two fits of one methodology to different data replicas.
independent_fits:
  pdfs: [{id: demo_a, label: Efficient}, {id: demo_other_data, label: Other data replicas}]

# Fig. 5: a refit, and fits that share more or less of the methodology.
variations:
  pairs:
    - {fits: [demo_a, demo_b], label: Efficient}
    - {fits: [demo_a, demo_same_preprocessing], label: Same preprocessing}
    - {fits: [demo_a, demo_other_architecture], label: Other architecture}

# Fig. 6 and the checks of stability: only these pairs, in place of all of `pairs`.
refit_pairs:
  pairs:
    - {fits: [demo_a, demo_b], label: Efficient}
    - {fits: [demo_basic_a, demo_basic_b], label: Basic}

# The combinations of the next two blocks. The paper has ten refits, and two will do.
sets:
  ten_blue:
    combine: &refits [demo_refit_1, demo_refit_2, demo_refit_3, demo_refit_4, demo_refit_5,
                      demo_refit_6, demo_refit_7, demo_refit_8, demo_refit_9, demo_refit_10]
    method: blue
    label: Weighted combination
  ten_average: {combine: *refits, method: average, label: Average of replicas}
  both_blue:
    combine: [{id: demo_a, label: Efficient}, {id: demo_basic_a, label: Basic}]
    method: blue
    label: Correlated combination

# Figs. 7 and 8: refits of one methodology, combined.
two_flavours: {flavours: [d, g]}
ten_compared: {pdfs: [ten_blue, ten_average]}
ten_weighted: {pdf: ten_blue}

# Fig. 9: two methodologies, combined.
both_weighted: {pdf: both_blue}
