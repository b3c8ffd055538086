# That prior and its Monte Carlo, MC2H and META-style sets, validated and written. Needs the three sets (--download).
# The META-style set starts at 8 GeV. release.yaml shows how to add α_s variations.
meta:
  title: A PDF4LHC15-style family

sets:
  # PDF4LHC15 has 900 replicas; for that, use NNPDF30_nlo_as_0118_1000 and size: 900.
  family_prior:
    combine: [NNPDF30_nlo_as_0118, CT14nlo, MMHT2014nlo68cl]
    size: 300
    accept: [alphas]  # this MMHT2014 set has α_s(M_Z) = 0.120
  family_mc: {compress: family_prior, method: cmc, size: 100}
  family_100: {compress: family_prior, method: mc2h, size: 100, positive: true}
  family_30: {compress: family_prior, method: meta, size: 30, positive: true}

combined: {pdf: family_prior}
pdfs: [family_mc, family_100, family_30]
released:
  pdfs: [family_prior, family_mc, family_100, family_30]
  # `header: {Authors: …, Reference: …}` signs them, and `tarball: true` adds the archives that LHAPDF distributes.

template_text: |
  {@include release.md@}

  # The written sets

  {@released::pdfs write_set@}
