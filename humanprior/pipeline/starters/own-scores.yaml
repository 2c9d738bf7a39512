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
    probs: null
    verdicts: null  # a judge's hard answers, in place of logits
    ordered: false  # true if the classes are grades
    multi_label: false  # true if each column is a yes-or-no question
    features: null
    reading: {id_column: null, header: null, decimal: null, first_label: null, positive_class: null, votes_layout: null, class_numbers: null, abstain: [], drop_annotator: []}
  models: [mine]
  target: votes  # or labels; or people, which with no votes ships hpc-no-votes
  priors: {main: {kind: human}}  # with labels alone, use {kind: centroid, encoder: mine}
  main_prior: main
  proxy_prior: null  # the prior of methods that may use no votes
  stratified: false  # true draws exact class shares, and so a new split for new data
  calibration_share: 0.3  # of the rows; the rest are scored
  ensemble: []  # models whose mean prediction is scored too
  opinions: []  # models that `pooled` adds to each backbone
  features: null  # the model whose embeddings some methods get
  skip: [hpc-geometric, hpc-product, hpc+ts, hpc-entropy-gate, hpc-disagreement-gate, hpc-learned-alpha, human-smoothing]  # research variants
  groups: null  # of classes, for calibration by group
ship:
  method: null  # such as temperature, in place of the recommended one
  anyway: false  # true is the same as accept: [class-order]
  max_error: null  # set this or the next, to mark items for a person to review
  review_share: null
  coverage: null  # such as 0.9, to give each item a set of classes
  per_class: false  # true holds max_error and coverage within each true class
  confidence: 0.95  # how sure the limit of max_error is
  target: null  # what the promises count as right: votes or labels

# The other keys, with their defaults.
split: {seeds: [42, 123, 456, 789, 1011], conformal_share: 0.35}
tune: {smoothing: 0.01, max_accuracy_drop: 0.0025, methods: null}  # null takes the usual methods
drop_unreliable: random  # leave out those who click at random; true: all the flagged; false: nobody
accept: []  # the codes of findings that may not stop the study
conformal: {coverage: [0.9, 0.95], per_class: false}
consensus:
  run: false  # true measures what more votes would buy
  items: 2000
  votes_per_item: [1, 2, 3, 5, 10]
  calibration_votes: [30, 100, 300, 1000, 3000, 10000]
timing: {run: false, batches: [32, 128, 512], classes: [10, 100, 1000]}
