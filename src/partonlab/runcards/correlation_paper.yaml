# Figs. 1 to 9 of the correlation paper, arXiv:2110.08274. Toy fits, no download.
meta:
  title: Correlation and combination of PDF sets
  author: After Ball, Forte and Stegeman

# To use your own fits, change the demo_ names, and add `kinematics: FILE.csv` for Fig. 1.
# To leave sections out, edit a copy of the template: `partonlab example correlation_paper.md`.
sets:
  efficient: {id: demo_a, label: Efficient}
  efficient_refit: demo_b
  basic: {id: demo_basic_a, label: Basic}
  basic_refit: demo_basic_b
  same_preprocessing: demo_same_preprocessing
  other_architecture: demo_other_architecture
  other_data: {id: demo_other_data, label: Other data replicas}
  ten_blue:
    combine: &ten [demo_refit_1, demo_refit_2, demo_refit_3, demo_refit_4, demo_refit_5,
                   demo_refit_6, demo_refit_7, demo_refit_8, demo_refit_9, demo_refit_10]
    method: blue
    label: Weighted combination
  ten_average: {combine: *ten, method: average, label: Average of replicas}
  both_blue: {combine: [efficient, basic], method: blue, label: Correlated combination}

pairs:
  - &efficient_pair {fits: [efficient, efficient_refit], label: Efficient}
  - &basic_pair {fits: [basic, basic_refit], label: Basic}
  - [efficient, basic]
refit_pairs: {pairs: [*efficient_pair, *basic_pair]}
variations:
  pairs:
    - *efficient_pair
    - {fits: [efficient, same_preprocessing], label: Same preprocessing}
    - {fits: [efficient, other_architecture], label: Other architecture}

methodology_comparison: {pdfs: [efficient, basic], flavours: g}
independent_fits: {pdfs: [efficient, other_data]}
ten_compared: {pdfs: [ten_blue, ten_average]}
ten_weighted: {pdf: ten_blue}
both_weighted: {pdf: both_blue}

Q0: 1.7
npoints: 100
few_flavours: {flavours: [u, dbar, s, g]}
two_flavours: {flavours: [d, g]}
axes_scales: [{scale: log}, {scale: linear, xmin: 0.01, xmax: 0.8}]
template: correlation_paper.md
