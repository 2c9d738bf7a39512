# Every key is checked before any stage runs. docs/params.md is the reference.

# The study that runs: a copy of one preset below. Switch with `make run STUDY=cifar10`, or with
#   dvc exp run -S 'study=${studies.cifar10}'
study:
  name: digits    # names the folders under data/, artifacts/ and reports/
  inputs: inputs    # the folder that holds your own files
  data: {kind: digits, train_images: 300}
  pins: {}    # file name: sha256, to accept a file that differs from the official one
  models: [digits-cnn, digits-smoothing, digits-mixup, digits-ensemble]    # entries of `models` below
  ensemble: []    # models whose mean prediction is scored too
  features:         # the model whose embeddings the methods with `features: true` get
  priors:
    neighbour: {kind: neighbour, encoder: digits-cnn, k: 10}
    centroid: {kind: centroid, encoder: digits-cnn, tau: 0.07}
  main_prior: neighbour
  proxy_prior: neighbour    # the prior of methods that may use no votes
  target: labels    # votes or labels
  calibration_share: 0.3    # of the held-out images; the rest are scored
  skip: []    # entries of tune.methods to leave out

studies:
  digits:
    name: digits  # names the folders under data/, artifacts/ and reports/
    inputs: inputs  # the folder that holds your own files
    data: {kind: digits, train_images: 300}
    pins: {}  # file name: sha256, to accept a file that differs from the official one
    models: [digits-cnn, digits-smoothing, digits-mixup, digits-ensemble]  # entries of `models` below
    ensemble: []  # models whose mean prediction is scored too
    features: null  # the model whose embeddings the methods with `features: true` get
    priors:
      neighbour: {kind: neighbour, encoder: digits-cnn, k: 10}
      centroid: {kind: centroid, encoder: digits-cnn, tau: 0.07}
    main_prior: neighbour
    proxy_prior: neighbour  # the prior of methods that may use no votes
    target: labels  # votes or labels
    calibration_share: 0.3  # of the held-out images; the rest are scored
    skip: []  # entries of tune.methods to leave out

  cifar10:
    name: cifar10
    inputs: inputs
    data: {kind: cifar10, train_images: 5000, train_votes: cifar10n}
    pins: {}
    models: [resnet20, resnet32, resnet56, dinov2-small, clip]
    ensemble: [resnet20, resnet32, resnet56]
    features: dinov2-small
    priors:
      human: {kind: human}
      dinov2-neighbour: {kind: neighbour, encoder: dinov2-small, k: 10}
      dinov2-centroid: {kind: centroid, encoder: dinov2-small, tau: 0.07}
      clip-centroid: {kind: centroid, encoder: clip, tau: 0.07}
      clip-zero-shot: {kind: zero-shot, encoder: clip, tau: 0.01}
      clip-text: {kind: text, encoder: clip, tau: 0.07}
      cifar10n: {kind: human, votes: train}
      uniform: {kind: uniform, of: human}
      shuffled: {kind: shuffled, of: human}
    main_prior: human
    proxy_prior: dinov2-neighbour
    target: votes
    calibration_share: 0.1
    skip: []

  cifar10-train:  # eight ResNet-20s from scratch; meant for a GPU
    name: cifar10-train
    inputs: inputs
    data: {kind: cifar10, train_images: 50000}
    pins: {}
    models: [resnet20-plain, resnet20-smoothing, resnet20-mixup, resnet20-ensemble]
    ensemble: []
    features: null
    priors:
      human: {kind: human}
    main_prior: human
    proxy_prior: null
    target: votes
    calibration_share: 0.1
    skip: []

# A backbone is calibrated and scored, an encoder gives embeddings, and a rival is scored as it is.
models:
  digits-cnn:
    architecture: builtin/small_cnn
    train: {epochs: 40, batch: 32, learning_rate: 0.03}
    splits: [test, train]
  digits-smoothing:
    architecture: builtin/small_cnn
    train: {epochs: 40, batch: 32, learning_rate: 0.03, label_smoothing: 0.1}
    role: rival
  digits-mixup:
    architecture: builtin/small_cnn
    train: {epochs: 40, batch: 32, learning_rate: 0.03, mixup: 0.2}
    role: rival
  digits-ensemble:
    architecture: builtin/small_cnn
    train: {epochs: 40, batch: 32, learning_rate: 0.03, members: 5}
    role: rival

  resnet20:
    architecture: builtin/cifar_resnet
    options: {depth: 20}
    weights: https://raw.githubusercontent.com/akamaster/pytorch_resnet_cifar10/d5489e8995e81e91ce6b1d69dcc98ad579b0b153/pretrained_models/resnet20-12fca82f.th
    sha256: 12fca82f0bebc4135bf1f32f6e3710e61d5108578464b84fd6d7f5c1b04036c8
  resnet32:
    architecture: builtin/cifar_resnet
    options: {depth: 32}
    weights: https://raw.githubusercontent.com/akamaster/pytorch_resnet_cifar10/d5489e8995e81e91ce6b1d69dcc98ad579b0b153/pretrained_models/resnet32-d509ac18.th
    sha256: d509ac1820d7f25398913559d7e81a13229b1e7adc5648e3bfa5e22dc137f850
  resnet56:
    architecture: builtin/cifar_resnet
    options: {depth: 56}
    weights: https://raw.githubusercontent.com/akamaster/pytorch_resnet_cifar10/d5489e8995e81e91ce6b1d69dcc98ad579b0b153/pretrained_models/resnet56-4bfd9763.th
    sha256: 4bfd97631478d6b638d2764fd2baff3edb1d7d82252d54439343b6596b9b5367
  dinov2-small:
    architecture: timm/vit_small_patch14_dinov2
    options: {img_size: 112}
    weights: hf://facebook/dinov2-small/model.safetensors
    sha256: ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
    role: encoder
  clip:
    architecture: open_clip/ViT-B-32-quickgelu.openai
    role: encoder
    splits: [train]
    train_images: 1000

  resnet20-plain:
    architecture: builtin/cifar_resnet
    train: {epochs: 160, batch: 128, shift_px: 4, flip: true}
  resnet20-smoothing:
    architecture: builtin/cifar_resnet
    train: {epochs: 160, batch: 128, shift_px: 4, flip: true, label_smoothing: 0.1}
    role: rival
  resnet20-mixup:
    architecture: builtin/cifar_resnet
    train: {epochs: 160, batch: 128, shift_px: 4, flip: true, mixup: 1.0}
    role: rival
  resnet20-ensemble:
    architecture: builtin/cifar_resnet
    train: {epochs: 160, batch: 128, shift_px: 4, flip: true, members: 5}
    role: rival

download:
  timeout_s: 60  # without a byte arriving
  attempts: 4

extract:
  device: auto  # CUDA, else MPS, else the CPU
  precision: float32  # float16 or bfloat16 for mixed precision on CUDA
  batch: null  # null picks one for the device and the image size
  shard_rows: 512  # a killed run resumes at the last finished shard

split:
  seeds: [42, 123, 456, 789, 1011]  # each seed is one split of the same outputs
  conformal_share: 0.3  # of the rows that do not calibrate, for conformal thresholds

tune:
  smoothing: 0.01  # ε in (1 - ε)·C + ε/K
  max_accuracy_drop: 0.0025  # on the calibration rows
  # Each entry is a row of the main table. `target: both` gives one for labels and one for votes,
  # and `prior: all` one for each prior. `settings` go to the calibrator's constructor.
  methods:
    temperature: {method: temperature, target: both}
    hpc: {method: hpc, prior: all}
    hpc-geometric: {method: hpc-geometric}
    hpc-product: {method: hpc-product}
    hpc+ts: {method: hpc+ts}
    hpc-entropy-gate: {method: hpc-entropy-gate}
    hpc-disagreement-gate: {method: hpc-disagreement-gate, settings: {gate: kl}}
    hpc-learned-alpha: {method: hpc-learned-alpha, settings: {rule: mixture}}
    hpc-no-votes: {method: hpc-no-votes, target: labels, prior: proxy, settings: {confusion_share: 0.025}}
    auto: {method: auto}
    auto-features: {method: auto, features: true}
    bcts: {method: bcts, target: both}
    vector: {method: vector, target: both}
    matrix: {method: matrix, target: both}
    dirichlet: {method: dirichlet, target: both}
    histogram: {method: histogram, target: both}
    isotonic: {method: isotonic, target: both}
    human-smoothing: {method: human-smoothing, target: votes}

sweeps:
  alpha: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]

timing:
  batches: [32, 128, 512]
  classes: [10, 100, 1000]
