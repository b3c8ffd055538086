# A PDF4LHC15-style prior from NNPDF3.0, CT14 and MMHT2014, written for LHAPDF. Needs those sets (--download).
# The written set takes 1.3 GB.
meta:
  title: A PDF4LHC15-style prior

sets:
  prior:
    combine:
      - {id: NNPDF30_nlo_as_0118, label: NNPDF3.0}
      - {id: CT14nlo, label: CT14}
      - {id: MMHT2014nlo68cl, label: MMHT2014}
    method: pdf4lhc
    size: 300
    label: Prior
    accept: [alphas]  # this MMHT2014 set has α_s(M_Z) = 0.120

pdf: prior
pdfs: [prior, {id: NNPDF30_nlo_as_0118, label: NNPDF3.0}, {id: CT14nlo, label: CT14}, {id: MMHT2014nlo68cl, label: MMHT2014}]
Q0: 100
flavours: [g, u, ubar, d, dbar, s]
normalize_to: 1
show_mc_errors: false
template_text: |
  # Summary

  Equal shares of three sets are combined, as in section 3.1 of [arXiv:2110.08274](https://arxiv.org/abs/2110.08274).

  {@comparison_summary@}
  {@caveats@}

  # The inputs
  {@sets_table@}
  {@combination_criteria_table@}

  # The prior against its inputs
  {@plot_pdfs@}

  # Uncertainties
  {@plot_combination_uncertainties@}
  {@sum_rule_violation_table@}

  # The written set
  {@write_set@}
