# Put your files in inputs/, name them here, and run `dvc repro`.
# A key that is left out takes its default; the manual's page on params lists them all.
study:
  name: own-scores
  inputs: inputs
  data:
    kind: scores
    logits: {mine: logits.csv}  # on rows that the model was not trained on; or use probs
    votes: votes.csv  # people's answers, in any layout
    labels: null  # optional beside votes
    groups: null  # rows of one group stay on one side of every split
  models: [mine]
  target: votes  # or labels
  # With labels alone, use {kind: centroid, encoder: mine}.
  priors:
    main: {kind: human}
  main_prior: main
  calibration_share: 0.3  # of the rows; the rest are scored
  shift: {models: []}

split:
  seeds: [42, 123, 456, 789, 1011]

tune:
  smoothing: 0.01  # the share of each row of the prior that is spread evenly
  max_accuracy_drop: 0.0025  # on the calibration rows

ship: {max_error: null, review_share: null}  # set one, to mark items for a person to review
