study:  # Put your files in inputs/, name them here, and run `dvc repro`. The manual lists every key.
  name: own-images
  inputs: inputs
  data:
    kind: images
    test: test  # class folders or a table of paths, or with votes a flat folder; no training images
    train: train  # for a model that has no head for your classes; or null
    votes: null  # people's answers on the test images, in any layout
    groups: null  # a table of each test image's patient or video, which no split then divides
    classes: null  # a list or a file of names, in the order of the model's outputs
    train_votes: null  # people's answers on the training images
    archive: null  # a tar file that holds test and train
    sha256: null  # of the archive
    white: null  # the value of white in 16-bit images
    reading: {id_column: null, header: null, decimal: null, first_label: null, positive_class: null, votes_layout: null, class_numbers: null, abstain: [], drop_annotator: []}
  models: [mine]
  target: labels  # or votes; or people, which with no votes ships hpc-no-votes
  priors: {main: {kind: centroid, encoder: mine}}  # with votes, use {kind: human}
  main_prior: main
  proxy_prior: null  # the prior of methods that may use no votes
  stratified: false  # true draws exact class shares, and so a new split for new data
  calibration_share: 0.3  # of the test images; the rest are scored
  ensemble: []  # models whose mean prediction is scored too
  opinions: []  # models that `pooled` adds to each backbone
  features: null  # the model whose embeddings some methods get
  skip: [hpc-geometric, hpc-product, hpc+ts, hpc-entropy-gate, hpc-disagreement-gate, hpc-learned-alpha, human-smoothing]  # research variants
  groups: null  # of classes, for calibration by group
  precision: null  # float32 stands in for `extract.precision: auto`
  pins: null  # file name: sha256, to accept a download that differs from the official one
  shift: {models: [], images: 1000, corruptions: all, severities: [1, 2, 3, 4, 5]}
ship:
  method: null  # such as temperature, in place of the recommended one
  anyway: false  # true is the same as accept: [class-order]
  max_error: null  # set this or the next, to mark items for a person to review
  review_share: null
  coverage: null  # such as 0.9, to give each item a set of classes
  per_class: false  # true holds max_error and coverage within each true class
  damage: true  # false if your images are never blurred, noisy or badly lit
  confidence: 0.95  # how sure the limit of max_error is
  target: null  # what the promises count as right: votes or labels
models:
  mine:
    architecture: timm/resnet18.a1_in1k
    weights: null  # your checkpoint; null takes the architecture's published weights
    input: {px: null, crop: null, mean: null, std: null, crop_mode: null, interpolation: null}  # a file/ model needs px

    # The other keys, with their defaults.
    options: null
    sha256: null
    train: null
    role: backbone
    probe: false
    splits: null
    train_images: null
split: {seeds: [42, 123, 456, 789, 1011], conformal_share: 0.35}
tune: {smoothing: 0.01, max_accuracy_drop: 0.0025, methods: null}  # null takes the usual methods
drop_unreliable: random  # leave out those who click at random; true: all the flagged; false: nobody
accept: []  # the codes of findings that may not stop the study
conformal: {coverage: [0.9, 0.95], per_class: false}
extract: {device: auto, precision: auto, batch: null, shard_rows: 512}
cluster: {scheduler: null}
download: {timeout_s: 60, attempts: 4}
shift: {leave_out: [], fit_corruptions: all, fit_copies: 2, clean_copies: 1, seed: 0}  # damage
consensus:
  run: false  # true measures what more votes would buy
  items: 2000
  votes_per_item: [1, 2, 3, 5, 10]
  calibration_votes: [30, 100, 300, 1000, 3000, 10000]
timing: {run: false, batches: [32, 128, 512], classes: [10, 100, 1000]}
