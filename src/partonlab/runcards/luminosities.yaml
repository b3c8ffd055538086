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
at_higgs: {observable: {lumi_channel: gg, mxmin: 125, mxmax: 250, nbins_m: 2}}
template_text: |
  # Summary

  The luminosities of two fits are compared and combined. At 125 GeV that of gluons is uncertain by
  {@at_higgs value(of=predictions_table, column=relative_sigma, row=125, pdfs=efficient)@} in the efficient fit, by
  {@at_higgs value(of=predictions_table, column=relative_sigma, row=125, pdfs=basic)@} in the basic one, and by
  {@at_higgs value(of=predictions_table, column=relative_sigma, row=125, pdfs=union)@} in their PDF4LHC
  combination. The average and BLUE give less, but underestimate the uncertainty.

  {@caveats@}

  {@with observables@}
  # {@observable@}

  {@plot_predictions@}
  {@plot_prediction_uncertainties@}
  {@plot_prediction_s_correlations@}

  <details><summary>As a table</summary>

  {@predictions_table@}

  </details>

  ## Combined at the level of the observable
  {@inputs plot_combined_predictions@}

  <details><summary>As a table</summary>

  {@inputs combined_predictions_table@}

  </details>

  ## Correlations
  {@plot_bin_correlations@}
  {@plot_pdf_observable_correlations@}
  {@endwith@}
