# W, Drell-Yan and top-pair predictions for that prior and its inputs. Needs the sets and four PineAPPL grids.
meta:
  title: LHC predictions from a PDF4LHC15-style prior

sets:
  nnpdf: {id: NNPDF30_nlo_as_0118, label: NNPDF3.0}
  ct: {id: CT14nlo, label: CT14}
  mmht: {id: MMHT2014nlo68cl, label: MMHT2014}
  prior: {combine: [nnpdf, ct, mmht], size: 300, accept: [alphas], label: Combination}

# From github.com/NNPDF/pineapplgrids, in a folder `grids` beside this runcard or in the current one.
observables:
  - grids/ATLAS_WP_7TEV.pineappl.lz4
  - formula: (p - m)/(p + m)
    of: {p: grids/ATLAS_WP_7TEV.pineappl.lz4, m: grids/ATLAS_WM_7TEV.pineappl.lz4}
    label: W asymmetry at 7 TeV
  - grids/ATLAS_DY_7TEV_49FB_HIMASS.pineappl.lz4
  - grids/ATLAS_TTB_13TEV_TOT.pineappl.lz4

pdfs: [prior, nnpdf, ct, mmht]
pdf: prior
inputs: {pdfs: [nnpdf, ct, mmht], accept: [alphas]}
one_set: {pdfs: [nnpdf]}
Q0: 100
flavours: [g, u, dbar]
tops: {observable: grids/ATLAS_TTB_13TEV_TOT.pineappl.lz4}
template_text: |
  # Summary

  Four LHC predictions are made from three sets and from their combination. The combination gives a top-pair cross
  section of {@tops value(of=predictions_table, column=central, row=Combination)@} pb at 13 TeV, where NNPDF3.0 gives
  {@tops value(of=predictions_table, column=central, row=NNPDF3.0)@}, CT14
  {@tops value(of=predictions_table, column=central, row=CT14)@} and MMHT2014
  {@tops value(of=predictions_table, column=central, row=MMHT2014)@}. Those errors are of the PDFs alone, at NLO.

  {@caveats@}

  {@with observables@}
  # {@observable@}

  {@plot_predictions@}
  {@predictions_table@}

  ## Scale uncertainties
  {@one_set plot_scale_uncertainties@}
  {@one_set scale_uncertainties_table@}

  ## Combined at the level of the observable
  {@inputs combined_predictions_table@}

  ## Correlations in the prior
  {@plot_bin_correlations@}
  {@plot_pdf_observable_correlations@}
  {@endwith@}
