# A release on toy fits: a prior, its Monte Carlo, Hessian and META-style sets, and their α_s bundles.
meta:
  title: A release of a combination of toy fits

sets:
  toy_prior:
    combine: [&efficient {id: demo_a, label: Efficient}, &basic {id: demo_basic_a, label: Basic}]
    size: 200
    label: Prior
  toy_mc: {compress: toy_prior, method: cmc, size: 60, label: Monte Carlo}
  toy_hessian: {compress: toy_prior, method: mc2h, size: 20, label: Hessian}
  toy_meta: {compress: toy_prior, method: meta, size: 20, label: META-style}
  # Each variation is the mean of the inputs' centres at that α_s.
  toy_mc_pdfas:
    bundle: toy_mc
    alphas: &variations
      - [demo_a_as_0117, demo_basic_a_as_0117]
      - [demo_a_as_0119, demo_basic_a_as_0119]
  toy_hessian_pdfas: {bundle: toy_hessian, alphas: *variations}

combined: {pdf: toy_prior}
compared:
  pdfs: [toy_prior, *efficient, *basic]
  Q0: 100
  flavours: [g, u, dbar, s]
  xmax: 0.6
  # Luminosities stand in for cross sections, which would be PineAPPL grids.
  observables:
    - {formula: "p[0]", of: {p: {lumi_channel: gg, mxmin: 125, nbins_m: 2}}, label: Gluons at 125 GeV (Higgs)}
    - {formula: "p[0]", of: {p: {lumi_channel: gg, mxmin: 400, nbins_m: 2}}, label: Gluons at 400 GeV (top pairs)}
    - {formula: "p[0]", of: {p: {lumi_channel: qqbar, mxmin: 91, nbins_m: 2}}, label: Quarks at 91 GeV (Z)}
pdfs: [toy_mc, toy_hessian, toy_meta]
bundled:
  pdfs: [toy_mc_pdfas, toy_hessian_pdfas]
  observable: {lumi_channel: gg, mxmin: 50, mxmax: 3200, nbins_m: 4}
  flavours: [g, u]
  Q0: 100
  xmax: 0.5
  normalize_to: 1
released:
  pdfs: [toy_prior, toy_mc, toy_hessian, toy_meta, toy_mc_pdfas, toy_hessian_pdfas]
  header: {Authors: partonlab's examples}
  tarball: true

template_text: |
  {@include release.md@}

  # PDF and $\alpha_s$ uncertainties

  {@bundled predictions_table@}
  {@bundled plot_pdf_uncertainties(panels=true)@}

  # The written sets

  <details><summary>Their files and checks</summary>

  {@released::pdfs write_set@}

  </details>
