# A release on toy fits: a prior, its Monte Carlo, Hessian and META-style sets, and their α_s bundles.
meta:
  title: A release of a combination of toy fits

sets:
  toy_prior: {combine: [demo_a, demo_basic_a], size: 200}
  toy_mc: {compress: toy_prior, method: cmc, size: 50}
  toy_hessian: {compress: toy_prior, method: mc2h, size: 20, positive: true}
  toy_meta: {compress: toy_prior, method: meta, size: 20}
  # Each variation is the mean of the inputs' centres at that α_s.
  toy_mc_pdfas:
    bundle: toy_mc
    alphas: &variations
      - [demo_a_as_0117, demo_basic_a_as_0117]
      - [demo_a_as_0119, demo_basic_a_as_0119]
  toy_hessian_pdfas: {bundle: toy_hessian, alphas: *variations}

combined: {pdf: toy_prior}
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

  {@released::pdfs write_set@}
