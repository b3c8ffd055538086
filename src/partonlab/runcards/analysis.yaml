# An analysis: nuisance parameters, a pyhf workspace, χ², and a set updated with a made-up measurement. Toy fits, no download.
meta:
  title: Nuisance parameters, χ² and an update

# Luminosities stand in for W⁺ and W⁻ production.
# Your own would be PineAPPL grids, or histograms: {id: hists.root, histograms: "SR/wplus_pdf{member}", channel: …}.
observables:
  - &plus {lumi_channel: udbar, label: W+, channel: SR, sample: wplus}
  - &minus {lumi_channel: dubar, label: W−, channel: SR, sample: wminus}
mxmin: 50
mxmax: 1000
nbins_m: 8

# A made-up model for pyhf. Yours would be the name of its JSON file.
workspace:
  channels:
    - name: SR
      samples:
        - {name: wplus, data: [900, 800, 640, 450, 280, 150, 60, 20], modifiers: [{name: mu, type: normfactor, data: null}]}
        - {name: wminus, data: [9000, 5200, 2900, 1500, 700, 300, 100, 25], modifiers: []}
  observations: [{name: SR, data: [9900, 6000, 3540, 1950, 980, 450, 160, 45]}]
  measurements: [{name: fit, config: {poi: mu, parameters: []}}]
  version: 1.0.0

# These numbers are made up too. Real data would be a HEPData table, a CSV file or the name of one of NNPDF's data sets.
measurements:
  - &asymmetry
    label: Made-up asymmetry
    observable: {formula: (p - m)/(p + m), of: {p: *plus, m: *minus}, label: W asymmetry}
    data:
      value: [0.178, 0.183, 0.219, 0.232, 0.274, 0.313, 0.329, 0.402]
      stat: [0.012, 0.012, 0.012, 0.013, 0.015, 0.018, 0.024, 0.035]
      charge: 3%
    correlated: [charge]

sets:
  before: {id: demo_a, label: Toy A}
  other: {id: demo_basic_a, label: Toy B}
  profiled: {update: before, measurements: [*asymmetry], label: Profiled A}
  reweighted: {update: before, measurements: [*asymmetry], method: reweight, label: Reweighted A}

pdf: before
pdfs: [before, other]
profiling: {pdf: profiled, Q0: 100, flavours: [u_V, d_V, d/u, dbar/ubar], xmin: 1e-4, xmax: 0.5}
both_ways: {pdfs: [before, profiled, reweighted]}
template_text: |
  # Summary

  A made-up W asymmetry is compared with two toy fits and added to one, so nothing here is physics.

  {@chi2_summary@}
  {@profiling update_summary@}
  {@caveats@}

  # The PDF uncertainty as nuisance parameters

  {@nuisance_table@}
  {@plot_nuisance_shifts@}
  {@plot_nuisance_errors@}

  ## In a likelihood

  {@write_workspace@}

  # The measurement against two sets

  {@chi2_table@}
  {@systematics_table@}
  {@plot_data_and_theory@}

  # What the measurement does to a set

  {@with profiling@}
  {@plot_update_predictions@}
  {@plot_sigma_reduction@}
  {@sigma_reduction_table@}
  {@plot_update_pdfs(panels=True)@}
  {@endwith@}

  ## Profiling beside reweighting

  {@both_ways chi2_table@}
