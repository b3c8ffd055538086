# Compression by clustering, arXiv:1605.04345, and every method that it names. Toy fits, no download.
meta:
  title: Compressing a PDF set
  author: After Carrazza and Latorre

sets:
  prior: {combine: [demo_a, demo_basic_a], label: Prior}
  clusters: {compress: prior, method: affinity, label: Affinity propagation}
  cmc50: {compress: prior, method: cmc, size: 50, label: CMC}
  weighted25: {compress: prior, method: weighted, size: 25, label: Weighted}
  mc2h30: {compress: prior, method: mc2h, size: 30, label: MC2H}
  meta30: {compress: prior, method: meta, size: 30, label: META-style}
  higgs:
    compress: prior
    method: smpdf
    observables: &gluon_fusion [{lumi_channel: gg, mxmin: 100, mxmax: 1000, nbins_m: 10}]
    tolerance: 0.05
    label: SMPDF for gluon fusion

pdfs: [clusters, cmc50, weighted25, mc2h30, meta30, higgs]
observables: *gluon_fusion
flavours: [g, d]
npoints: 100
paper: {pdf: clusters, pdfs: [prior, clusters], flavours: [d, s], xmin: 1e-3}
template_text: |
  {@include compression.md@}

  # Compression by clustering

  Figs. 2 to 4 of Carrazza and Latorre, [arXiv:1605.04345](https://arxiv.org/abs/1605.04345): the replicas by
  cluster, the weighted exemplars against their prior, and predictions.

  {@paper plot_clusters@}
  {@paper plot_pdfs@}
  {@paper plot_lumi1d(lumi_channel=gg, normalize_to=1)@}
  {@paper plot_lumi1d(lumi_channel=qqbar, normalize_to=1)@}
  {@paper replica_weights_table@}

  # The published measures

  {@fidelity_summary_table@}
  {@error_function_table@}

  # The written sets
  {@pdfs write_set@}
