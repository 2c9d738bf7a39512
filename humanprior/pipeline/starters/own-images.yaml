# Put your files in inputs/, name them here, and run `dvc repro`.
# A key that is left out takes its default; the manual's page on params lists them all.
study:
  name: own-images
  inputs: inputs
  data:
    kind: images
    test: test  # class folders, or a table of paths and labels; not the model's training images
    train: train  # for a model that has no head for your classes; or null
    votes: null  # people's answers on the test images, in any layout
  models: [mine]
  target: labels  # or votes
  # With votes, use {kind: human}.
  priors:
    main: {kind: centroid, encoder: mine}
  main_prior: main
  calibration_share: 0.3  # of the test images; the rest are scored
  shift: {models: []}  # [mine] also scores the model on corrupted images

models:
  mine:
    architecture: timm/resnet18.a1_in1k
    weights: null  # your checkpoint; null takes the architecture's published weights

split:
  seeds: [42, 123, 456, 789, 1011]

tune:
  smoothing: 0.01  # the share of each row of the prior that is spread evenly
  max_accuracy_drop: 0.0025  # on the calibration rows

ship: {max_error: null, review_share: null}  # set one, to mark items for a person to review
