"""Sizes past which an input is refused. docs/runcards.md lists them."""

POINTS = 20_000  # values of x
RESAMPLES = 100_000  # bootstrap resamples, or permutations
RESAMPLED_REPLICAS = 100_000_000  # resamples times replicas
MEMBER_VALUES = 100_000_000  # members times points or bins, in one array
RESULT_VALUES = 5_000_000  # sets times points, in one result
MEMBERS = 20_000  # of a derived set
SELECTION_REPLICAS = 12_000  # that a compression chooses among
MATRIX_SIDE = 4_000  # rows of a correlation matrix
SCALES = 1_000  # values of Q in a scan
TEXT_BYTES = 2_000_000  # of a runcard, a template or a style
YAML_VALUES = 200_000  # in a runcard, with its aliases expanded
NESTING = 30  # levels of mappings, includes, loops or derived sets
SOURCES = 1_000  # uses of other sets by a derived one
TASKS = 20_000  # results of one runcard
ARCHIVE_BYTES = 500_000_000  # of an archive, unpacked
CARRIED_BYTES = 2_000_000  # of each input that travels in an archive
