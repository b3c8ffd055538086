# A short paper: numbers in its prose, named figures, and files for LaTeX. Toy fits, no download.
# Try it with --watch, and with --style paper for figures at a journal's size.
meta:
  title: How much of the gluon's uncertainty comes from the data?

pairs:
  - {fits: [demo_a, demo_b], label: Efficient}
  - {fits: [demo_basic_a, demo_basic_b], label: Basic}
flavours: [g, u, d, s]
Q0: 1.7

template_text: |
  # Summary

  Each of two methodologies was fitted twice to the same data replicas. The correlation between its two fits is the
  share of the variance that comes from the data. For the gluon it is
  {@value(of=mean_s_correlation_table, column=mean_rho, row=[Efficient, g], macro=rhoGluon)@} with the efficient
  methodology, and {@value(of=mean_s_correlation_table, column=mean_rho, row=[Basic, g], macro=rhoGluonBasic)@} with
  the basic one. That holds only where there are data: {@ref(to=correlations)@} shows it falling to zero at small $x$.

  {@caveats@}

  # Results

  {@plot_s_correlations(figure_name=correlations, caption="The *S-correlation* $\rho$ at $Q_0$.", panels=true)@}

  {@ref(to=means)@} gives its averages. Over all four flavours the data drive
  {@value(of=methodology_ranking_table, column=data_driven_share, row=Efficient, macro=share)@} of the efficient
  methodology's variance.

  {@mean_s_correlation_table(table_name=means)@}
