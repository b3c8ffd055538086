# That prior reduced to Monte Carlo, MC2H and META-style sets, written for LHAPDF. Needs the three sets (--download).
# The written sets take 0.9 GB. The META-style one starts at 8 GeV.
meta:
  title: A PDF4LHC15-style family

sets:
  # PDF4LHC15 has 900 replicas; for that, use NNPDF30_nlo_as_0118_1000 and size: 900.
  prior: {combine: [NNPDF30_nlo_as_0118, CT14nlo, MMHT2014nlo68cl], size: 300, accept: [alphas]}
  family_mc: {compress: prior, method: cmc, size: 100}
  family_100: {compress: prior, method: mc2h, size: 100}
  family_30: {compress: prior, method: meta, size: 30}

pdfs: [family_mc, family_100, family_30]
flavours: [g, u, dbar, s]
template_text: |
  # The prior
  {@combination_criteria_table(pdf=prior)@}

  {@include compression.md@}

  # The written sets
  {@pdfs write_set@}
