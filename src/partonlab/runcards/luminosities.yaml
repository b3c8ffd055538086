# Parton luminosities: predictions, correlations and combinations. Toy fits, no download.
meta:
  title: Luminosities of two methodologies

sets:
  efficient: {id: demo_a, label: Efficient}
  basic: {id: demo_basic_a, label: Basic}
  union: {combine: [efficient, basic], label: PDF4LHC combination}

observables:
  - {lumi_channel: gg}
  - {lumi_channel: qqbar}
sqrts: 13000
nbins_m: 30

pdfs: [union, efficient, basic]
pdf: union
pairs:
  - {fits: [demo_a, demo_b], label: Efficient}
  - {fits: [demo_basic_a, demo_basic_b], label: Basic}
inputs: {pdfs: [efficient, basic], methods: [pdf4lhc, average, blue]}
Q0: 100
flavours: [g, u]
template_text: |
  {@with observables@}
  # {@observable@}

  {@plot_predictions@}
  {@plot_prediction_uncertainties@}
  {@plot_prediction_s_correlations@}
  {@predictions_table@}

  ## Combined at the level of the observable
  {@inputs plot_combined_predictions@}
  {@inputs combined_predictions_table@}

  ## Correlations
  {@plot_bin_correlations@}
  {@plot_pdf_observable_correlations@}
  {@endwith@}
