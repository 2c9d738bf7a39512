# Put your files in inputs/, name them here, and run `dvc repro`. The manual lists every key.
study:
  name: own-images
  inputs: inputs
  data:
    kind: images
    test: test  # class folders or a table of paths, or with votes a flat folder; no training images
    train: train  # for a model that has no head for your classes; or null
    votes: null  # people's answers on the test images, in any layout
    groups: null  # a table of each test image's patient or video, which no split then divides
    classes: null  # a list or a file of names, in the order of the model's outputs
  models: [mine]
  target: labels  # or votes; or people, which with no votes ships hpc-no-votes
  priors: {main: {kind: centroid, encoder: mine}}  # with votes, use {kind: human}
  main_prior: main
  proxy_prior: null  # the prior of methods that may use no votes
  calibration_share: 0.3  # of the test images; the rest are scored
  ensemble: []  # models whose mean prediction is scored too
  opinions: []  # models that `pooled` adds to each backbone
  features: null  # the model whose embeddings some methods get
  skip: []  # methods to leave out
  groups: {}  # of classes, for calibration by group
  pins: {}  # file name: sha256, to accept a download that differs from the official one
  shift: {models: [], images: 1000, corruptions: all, severities: [1, 2, 3, 4, 5]}
models:
  mine:
    architecture: timm/resnet18.a1_in1k
    weights: null  # your checkpoint; null takes the architecture's published weights
    input: {px: null, crop: null, mean: null, std: null}  # null takes the library's; a file/ model needs px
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
  damage: true  # false if your images are never blurred, noisy or badly lit
conformal: {coverage: [0.9, 0.95], per_class: false}
extract: {device: auto, precision: float32, batch: null}
shift: {leave_out: [], fit_corruptions: all, fit_copies: 2, clean_copies: 1, seed: 0}  # damage
consensus: {items: 2000}
timing: {batches: [32, 128, 512], classes: [10, 100, 1000]}
