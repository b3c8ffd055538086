# That prior and its Monte Carlo and Hessian sets, validated and written. Needs the three sets (--download).
# release.yaml shows how to add a META-style set and α_s variations.
meta:
  title: A PDF4LHC15-style family

sets:
  # PDF4LHC15 has 900 replicas; for that, use NNPDF30_nlo_as_0118_1000 and size: 900.
  family_prior:
    combine:
      - &nnpdf {id: NNPDF30_nlo_as_0118, label: NNPDF3.0}
      - &ct {id: CT14nlo, label: CT14}
      - &mmht {id: MMHT2014nlo68cl, label: MMHT2014}
    label: Prior
    size: 300
    accept: [alphas]  # this MMHT2014 set has α_s(M_Z) = 0.120
  family_mc: {compress: family_prior, method: cmc, size: 100, label: Monte Carlo}
  family_100: {compress: family_prior, method: mc2h, size: 100, positive: true, label: Hessian}
  family_30: {compress: family_prior, method: mc2h, size: 30, label: Small Hessian}

combined: {pdf: family_prior}
compared:
  pdfs: [family_prior, *nnpdf, *ct, *mmht]
  Q0: 100
  flavours: [g, u, dbar, s]
  xmax: 0.6
  # Luminosities stand in for cross sections, which would be PineAPPL grids.
  observables:
    - {formula: "p[0]", of: {p: {lumi_channel: gg, mxmin: 125, nbins_m: 2}}, label: Gluons at 125 GeV (Higgs)}
    - {formula: "p[0]", of: {p: {lumi_channel: gg, mxmin: 400, nbins_m: 2}}, label: Gluons at 400 GeV (top pairs)}
    - {formula: "p[0]", of: {p: {lumi_channel: qqbar, mxmin: 91, nbins_m: 2}}, label: Quarks at 91 GeV (Z)}
pdfs: [family_mc, family_100, family_30]
released:
  pdfs: [family_prior, family_mc, family_100, family_30]
  # `header: {Authors: …, Reference: …}` signs them, and `tarball: true` adds the archives that LHAPDF distributes.

template_text: |
  {@include release.md@}

  # The written sets

  <details><summary>Their files and checks</summary>

  {@released::pdfs write_set@}

  </details>
