# Put your files in inputs/, name them here, and run `dvc repro`. The manual lists every key.
study:
  name: own-scores
  inputs: inputs
  data:
    kind: scores
    logits: {mine: logits.csv}  # on rows that the model was not trained on; or use probs
    votes: votes.csv  # people's answers, in any layout
    labels: null  # optional beside votes
    groups: null  # rows of one group stay on one side of every split
    classes: null  # a list or a file of names, in the order of the model's outputs
  models: [mine]
  target: votes  # or labels; or people, which with no votes ships hpc-no-votes
  priors: {main: {kind: human}}  # with labels alone, use {kind: centroid, encoder: mine}
  main_prior: main
  proxy_prior: null  # the prior of methods that may use no votes
  calibration_share: 0.3  # of the rows; the rest are scored
  ensemble: []  # models whose mean prediction is scored too
  opinions: []  # models that `pooled` adds to each backbone
  features: null  # the model whose embeddings some methods get
  skip: []  # methods to leave out
  groups: {}  # of classes, for calibration by group
split: {seeds: [42, 123, 456, 789, 1011], conformal_share: 0.35}
tune: {smoothing: 0.01, max_accuracy_drop: 0.0025}  # of the prior; on the calibration rows
drop_unreliable: random  # leave out those who click at random; true: all the flagged; false: nobody
accept: []  # the codes of findings that may not stop the study
ship:
  method: null  # such as temperature, in place of the recommended one
  anyway: false  # true is the same as accept: [class-order]
  max_error: null  # set this or the next, to mark items for a person to review
  review_share: null
  coverage: null  # such as 0.9, to give each item a set of classes
  per_class: false  # true holds max_error and coverage within each true class
conformal: {coverage: [0.9, 0.95], per_class: false}
consensus: {items: 2000}
timing: {batches: [32, 128, 512], classes: [10, 100, 1000]}
