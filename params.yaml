# Every key is checked before any stage runs. docs/reference.md is the reference, and gives the default
# of each key. The `check` stage adds a missing key that dvc.yaml lists.

# The study that runs: a copy of one preset below. Switch with `make run STUDY=cifar10`, or with
#   dvc exp run -S 'study=${studies.cifar10}'
study:
  name: digits
  inputs: inputs
  data: {kind: digits, train_images: 300, annotators: 12}
  pins: {}
  models: [digits-cnn, digits-smoothing, digits-mixup, digits-ensemble]
  ensemble: []
  opinions: []
  features: null
  priors:
    simulated: {kind: human}
    neighbour: {kind: neighbour, encoder: digits-cnn, k: 25}
    centroid: {kind: centroid, encoder: digits-cnn, tau: 0.07}
  main_prior: simulated
  proxy_prior: neighbour
  target: votes
  calibration_share: 0.3
  stratified: false
  precision: float32
  skip: [matrix, vector, histogram, hpc-learned-alpha, hpc-disagreement-gate]
  shift:
    models: [digits-cnn]
    images: 500
    corruptions: [gaussian_noise, motion_blur, contrast]
    severities: [1, 3, 5]
  groups:
    round: [zero, three, six, eight, nine]
    angular: [one, two, four, five, seven]

# A preset takes the keys of the one after `<<`, and then changes some.
studies:
  own-images: &plain  # a starting point: class folders under inputs/train and inputs/test
    name: own-images  # names the folders under data/, artifacts/ and reports/
    inputs: inputs  # the folder that holds your own files
    data: {kind: images, test: test, train: train, votes: null}
    pins: {}  # file name: sha256, to accept a file that differs from the official one
    models: [resnet18, dinov2-small-train]  # entries of `models` below
    ensemble: []  # models whose mean prediction is scored too
    opinions: []  # models that `pooled` adds to each backbone; an encoder gets a probe
    features: null  # the model whose embeddings the methods with `features: true` get
    priors: &dinov2-priors
      dinov2-neighbour: {kind: neighbour, encoder: dinov2-small-train}
      dinov2-centroid: {kind: centroid, encoder: dinov2-small-train}
    main_prior: dinov2-neighbour
    proxy_prior: dinov2-neighbour  # the prior of methods that may use no votes
    target: labels  # votes or labels
    calibration_share: 0.3  # of the held-out images; the rest are scored
    stratified: false  # an item keeps its side as the data grows; true draws exact class shares
    precision: null  # float32 stands in for `extract.precision: auto`, so that figures agree on any machine
    skip: []  # entries of tune.methods to leave out; any but hpc and temperature
    # The backbones to score under corruption, on how many test images, and under which.
    shift: &shift {models: [], images: 1000, corruptions: all, severities: [1, 2, 3, 4, 5]}
    groups: {}  # of classes, for calibration by group

  own-scores: &stored  # a starting point: your model's logits and people's votes, under inputs/
    <<: *plain
    name: own-scores
    data: {kind: scores, logits: {mine: logits.csv}, votes: votes.csv, labels: null}
    models: [mine]  # the names in `data`
    priors:
      human: {kind: human}
    main_prior: human
    proxy_prior: null
    target: votes

  imagenet16h:  # real votes at four levels of noise; split by image
    <<: *stored
    name: imagenet16h
    stratified: true
    precision: float32
    data: {kind: imagenet16h}
    models: [alexnet, densenet161, vgg19]
    calibration_share: 0.2
    shift: {<<: *shift, models: [vgg19]}

  ferplus:  # emotions; there are votes, and no labels
    <<: *stored
    name: ferplus
    stratified: true
    precision: float32
    data: {kind: ferplus}
    models: [vgg13-crossentropy, vgg13-majority]
    calibration_share: 0.2

  chaosnli:  # disputed sentence pairs
    <<: *stored
    name: chaosnli
    stratified: true
    precision: float32
    data: {kind: chaosnli}
    models: [bert, roberta]
    calibration_share: 0.25

  digits:
    <<: *plain
    name: digits
    precision: float32
    # The annotators are simulated by small models, so no figure from their votes is about people.
    data: {kind: digits, train_images: 300, annotators: 12}
    models: [digits-cnn, digits-smoothing, digits-mixup, digits-ensemble]
    target: votes
    skip: [matrix, vector, histogram, hpc-learned-alpha, hpc-disagreement-gate]
    priors:
      simulated: {kind: human}
      neighbour: {kind: neighbour, encoder: digits-cnn, k: 25}
      centroid: {kind: centroid, encoder: digits-cnn, tau: 0.07}
    main_prior: simulated
    proxy_prior: neighbour
    shift: {models: [digits-cnn], images: 500, corruptions: [gaussian_noise, motion_blur, contrast], severities: [1, 3, 5]}
    groups:
      round: [zero, three, six, eight, nine]
      angular: [one, two, four, five, seven]

  cifar10-shift: &voted  # regenerated corruptions
    <<: *plain
    name: cifar10-shift
    stratified: true
    precision: float32
    data: {kind: cifar10, train_images: 5000}
    models: [resnet56]
    priors:
      human: {kind: human}
    main_prior: human
    proxy_prior: null
    target: votes
    calibration_share: 0.1
    shift: {<<: *shift, models: [resnet56]}
    groups:
      animals: [bird, cat, deer, dog]
      vehicles: [airplane, automobile, ship, truck]
      others: [frog, horse]

  cifar10-c:  # the official corruptions; a 2.9 GB download
    <<: *voted
    name: cifar10-c
    data: {kind: cifar10-c, train_images: 5000}
    shift: {<<: *shift, models: [resnet56], images: 10000}

  cifar10:
    <<: *voted
    name: cifar10
    data: {kind: cifar10, train_images: 5000, train_votes: cifar10n}
    models: [resnet20, resnet32, resnet56, dinov2-small]
    ensemble: [resnet20, resnet32, resnet56]
    opinions: [dinov2-small]
    features: dinov2-small
    priors:
      human: {kind: human}
      dinov2-neighbour: {kind: neighbour, encoder: dinov2-small, k: 10}
      dinov2-centroid: {kind: centroid, encoder: dinov2-small, tau: 0.07}
      cifar10n: {kind: human, votes: train}
      uniform: {kind: uniform, of: human}
      shuffled: {kind: shuffled, of: human}
    proxy_prior: dinov2-neighbour
    shift: *shift

  cifar10-clip:  # CLIP's priors beside people's; a 605 MB download
    <<: *voted
    name: cifar10-clip
    models: [resnet56, clip]
    priors:
      human: {kind: human}
      clip-centroid: {kind: centroid, encoder: clip, tau: 0.07}
      clip-zero-shot: {kind: zero-shot, encoder: clip, tau: 0.01}
      clip-text: {kind: text, encoder: clip, tau: 0.07}
    proxy_prior: clip-centroid
    shift: *shift
    groups: {}

  cifar10-encoders:  # the paper's encoders, on as many images as two cores can take; 1.8 GB of weights
    <<: *voted
    name: cifar10-encoders
    data: {kind: cifar10, train_images: 2000, test_images: 4000}
    models: [resnet56, dinov2-large-112px, clip]
    opinions: [dinov2-large-112px]
    features: dinov2-large-112px
    priors:
      human: {kind: human}
      dinov2-neighbour: {kind: neighbour, encoder: dinov2-large-112px, k: 10}
      dinov2-centroid: {kind: centroid, encoder: dinov2-large-112px, tau: 0.07}
      clip-centroid: {kind: centroid, encoder: clip, tau: 0.07}
      clip-zero-shot: {kind: zero-shot, encoder: clip, tau: 0.01}
      clip-text: {kind: text, encoder: clip, tau: 0.07}
    proxy_prior: clip-centroid
    calibration_share: 0.25
    shift: *shift

  cifar10-paper:  # the paper's backbones; meant for a GPU
    <<: *voted
    name: cifar10-paper
    data: {kind: cifar10, train_images: 50000, train_votes: cifar10n}
    models: [c10-resnet50, c10-wrn, c10-densenet, c10-mobilenet, c10-vit, c10-resnet18, clip, dinov2-large, simclr]
    priors:
      human: {kind: human}
      clip-centroid: {kind: centroid, encoder: clip}
      clip-zero-shot: {kind: zero-shot, encoder: clip}
      dinov2-neighbour: {kind: neighbour, encoder: dinov2-large}
      simclr-neighbour: {kind: neighbour, encoder: simclr}
      cifar10n: {kind: human, votes: train}
    proxy_prior: clip-centroid
    shift: *shift

  cifar10-train:  # eight ResNet-20s from scratch; meant for a GPU
    <<: *voted
    name: cifar10-train
    data: {kind: cifar10, train_images: 50000}
    models: [resnet20-plain, resnet20-smoothing, resnet20-mixup, resnet20-ensemble]
    shift: *shift

  cifar100:  # its superclasses are the groups
    <<: *plain
    name: cifar100
    stratified: true
    precision: float32
    data: {kind: cifar100, train_images: 5000, train_votes: cifar100n}
    models: [c100-densenet, c100-resnet18, dinov2-small-train, clip]
    priors:
      <<: *dinov2-priors
      cifar100n: {kind: human, votes: train}
      clip-centroid: {kind: centroid, encoder: clip}
    calibration_share: 0.1

  cifar100-folders:  # class folders in an archive from your mirror, and a probed backbone
    <<: *plain
    name: cifar100-folders
    stratified: true
    precision: float32
    data:
      kind: images
      archive: mirror://cifar100-folders.tar.gz
      sha256: 1e09dc1ef020ac9791fd998fa48bf744bfb70f20c6637034a6c94232d4dfd40c
      test: cifar100/test
      train: cifar100/train
      train_votes: cifar100n
    models: [resnet18-128px, dinov2-small-train]
    priors:
      <<: *dinov2-priors
      cifar100n: {kind: human, votes: train}
    calibration_share: 0.1

  imagenet: &imagenet  # put ILSVRC2012_img_val.tar, from image-net.org, in your mirror
    <<: *plain
    name: imagenet
    stratified: true
    precision: float32
    data: {kind: imagenet}
    models: [resnet50, resnet101, vit-b16, convnext-b, clip]
    priors:
      clip-zero-shot: {kind: zero-shot, encoder: clip}
      clip-text: {kind: text, encoder: clip}
      clip-centroid: {kind: centroid, encoder: clip}
      clip-neighbour: {kind: neighbour, encoder: clip}
    main_prior: clip-zero-shot
    proxy_prior: clip-zero-shot
    calibration_share: 0.1
    skip: [matrix, dirichlet, hpc-geometric, hpc-product, hpc-entropy-gate, hpc-disagreement-gate, hpc-learned-alpha]

  # ImageNet-R's 200 classes; the paper's own are unpublished.
  imagenet200: {<<: *imagenet, name: imagenet200, data: {kind: imagenet200}, skip: []}
  # Calibrated on the validation set, and scored on V2.
  imagenet-v2: {<<: *imagenet, name: imagenet-v2, data: {kind: imagenet-v2}}

  imagenet-one-per-class:  # from your mirror; it checks the stages, and its figures mean nothing
    <<: *imagenet
    name: imagenet-one-per-class
    data: {kind: imagenet-one-per-class}
    models: [vit-b16, convnext-b, clip]
    priors:
      clip-zero-shot: {kind: zero-shot, encoder: clip}
      clip-text: {kind: text, encoder: clip}
    calibration_share: 0.3

# A backbone is calibrated and scored, an encoder gives embeddings, and a rival is scored as it is.
models:
  digits-cnn:
    architecture: builtin/small_cnn
    train: &digits {epochs: 40, batch: 32, learning_rate: 0.03}
    splits: [test, train]
  digits-smoothing: {architecture: builtin/small_cnn, train: {<<: *digits, label_smoothing: 0.1}, role: rival}
  digits-mixup: {architecture: builtin/small_cnn, train: {<<: *digits, mixup: 0.2}, role: rival}
  digits-ensemble: {architecture: builtin/small_cnn, train: {<<: *digits, members: 5}, role: rival}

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
  dinov2-small: &dinov2
    architecture: timm/vit_small_patch14_dinov2
    options: {img_size: 112}
    weights: hf://facebook/dinov2-small/model.safetensors
    sha256: ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
    role: encoder
  clip:
    architecture: open_clip/ViT-B-32-quickgelu.openai
    sha256: e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31
    role: encoder
    splits: [train]
    train_images: 1000
  dinov2-small-train: {<<: *dinov2, options: {img_size: 112}, splits: [train]}  # for priors alone, so it skips the test images
  dinov2-large:
    architecture: timm/vit_large_patch14_dinov2.lvd142m
    options: {img_size: 224}
    sha256: 0424a5d1b515278cba3c6640ccbeaacc41de59d3a93df0dd5e494285eea2b355
    role: encoder
    splits: [train]
  dinov2-large-112px:
    architecture: timm/vit_large_patch14_dinov2.lvd142m
    options: {img_size: 112}
    sha256: 0424a5d1b515278cba3c6640ccbeaacc41de59d3a93df0dd5e494285eea2b355
    role: encoder
  simclr:
    architecture: torchvision/resnet50
    weights: hf://lightly-ai/simclrv1-imagenet1k-resnet50-1x/resnet50-1x.pth
    sha256: fdd96bbcc92008232f31e0f7de46d30810e7115a05005d7cff926e78e6fa37ea
    input: {crop: 1, mean: [0, 0, 0], std: [1, 1, 1]}
    role: encoder
    splits: [train]

  c10-resnet18:
    architecture: builtin/cifar_timm_resnet
    options: {name: resnet18}
    weights: hf://edadaltocg/resnet18_cifar10/pytorch_model.bin
    sha256: f656242526b567dbd46857276acbcfcb4ee74a7f8a7ae5e56557b7e8fa5d914a
    input: &n10 {mean: [0.4914, 0.4822, 0.4465], std: [0.2023, 0.1994, 0.2010]}
  c10-resnet50:
    architecture: builtin/cifar_timm_resnet
    options: {name: resnet50}
    weights: hf://edadaltocg/resnet50_cifar10/pytorch_model.bin
    input: {<<: *n10}
  c10-wrn:
    architecture: pytorchcv/wrn28_10_cifar10
    input: {<<: *n10}
  c10-densenet:
    architecture: builtin/cifar_densenet121
    weights: hf://edadaltocg/densenet121_cifar10/pytorch_model.bin
    input: {<<: *n10, crop: 0.88, interpolation: bilinear}
  c10-mobilenet:
    architecture: builtin/cifar_mobilenet_v2
    weights: https://github.com/chenyaofo/pytorch-cifar-models/releases/download/mobilenetv2/cifar10_mobilenetv2_x1_0-fe6a5b48.pt
    sha256: fe6a5b4808c9b1b7a440c02fa19a10dc3d8ea5c63e38381b2f60b1937958735e
    input: {<<: *n10}
  c10-vit:
    architecture: timm/vit_base_patch16_224
    options: {num_classes: 10}
    weights: hf://edadaltocg/vit_base_patch16_224_in21k_ft_cifar10/pytorch_model.bin
    input: {crop: 0.9, mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5]}
  c100-resnet18:
    architecture: builtin/cifar_timm_resnet
    options: {name: resnet18, num_classes: 100}
    weights: hf://edadaltocg/resnet18_cifar100/pytorch_model.bin
    input: &n100 {mean: [0.5071, 0.4867, 0.4408], std: [0.2675, 0.2565, 0.2761]}
  c100-densenet:
    architecture: builtin/cifar_densenet121
    options: {num_classes: 100}
    weights: hf://edadaltocg/densenet121_cifar100/pytorch_model.bin
    input: {<<: *n100, crop: 0.88, interpolation: bilinear}

  resnet18: &resnet18
    architecture: timm/resnet18.a1_in1k
    sha256: 80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612
  resnet18-128px: {<<: *resnet18, input: {px: 128, crop: 1}}
  resnet50: {architecture: timm/resnet50.tv2_in1k, input: {px: 224, crop: 0.965}}
  resnet101: {architecture: timm/resnet101.tv_in1k}
  vit-b16:
    architecture: timm/vit_base_patch16_224.augreg_in21k_ft_in1k
    sha256: c401d219603ac3e20b6373c7b198c78d3a733f80b755d148bda3bc320ae69800
  convnext-b:
    architecture: timm/convnext_base.fb_in22k_ft_in1k
    sha256: 4853efc8d5dd3ed9b0f888a9c601d7556373599f944f9ac79af8b8ec81aa7381

  resnet20-plain:
    architecture: builtin/cifar_resnet
    train: &cifar {epochs: 160, batch: 128, shift_px: 4, flip: true}
  resnet20-smoothing: {architecture: builtin/cifar_resnet, train: {<<: *cifar, label_smoothing: 0.1}, role: rival}
  resnet20-mixup: {architecture: builtin/cifar_resnet, train: {<<: *cifar, mixup: 1.0}, role: rival}
  resnet20-ensemble: {architecture: builtin/cifar_resnet, train: {<<: *cifar, members: 5}, role: rival}

  # These bring their scores, and DVC needs an entry for each.
  mine: null
  alexnet: null
  densenet161: null
  vgg19: null
  vgg13-crossentropy: null
  vgg13-majority: null
  bert: null
  roberta: null

download:
  timeout_s: 60  # without a byte arriving
  attempts: 4

extract:
  device: auto  # CUDA, else MPS, else the CPU
  precision: auto  # bfloat16 where it is fast and agrees; or float32, float16 or bfloat16
  batch: null  # null picks one for the device and the image size
  shard_rows: 512  # a killed run resumes at the last finished shard

cluster:
  scheduler: null  # a Dask scheduler's address, to extract on its workers

split:
  # Each seed is one split of the same outputs. For ten, add 1213, 1415, 1617, 1819, 2021.
  seeds: [42, 123, 456, 789, 1011]
  conformal_share: 0.35  # of the rows that do not calibrate, for conformal thresholds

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
    auto-other: {method: auto, target: other}
    auto-features: {method: auto, features: true}
    pooled: {method: pooled}
    pooled-features: {method: pooled, features: true}
    bcts: {method: bcts, target: both}
    vector: {method: vector, target: both}
    matrix: {method: matrix, target: both}
    dirichlet: {method: dirichlet, target: both}
    histogram: {method: histogram, target: both}
    isotonic: {method: isotonic, target: both}
    human-smoothing: {method: human-smoothing, target: votes}
    temperature-bias: {method: temperature-bias}
    ordered-logit: {method: ordered-logit}  # only where the classes are ordered
    constant: {method: constant}  # ignores the model; added if it is left out

shift:  # the damaged copies that hpc-shift-aware is fitted on
  fit_corruptions: all  # of the kinds that are never scored
  fit_copies: 2  # of each calibration image
  clean_copies: 1  # how often the image itself joins them
  leave_out: []  # kinds of damage that would change the class, such as [saturate]
  seed: 0

sweeps:
  alpha: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
  tau: [0.01, 0.05, 0.07, 0.1, 0.2]
  smoothing: [0, 0.01, 0.05, 0.1]
  gamma: [0, 0.1, 0.5, 1, 2, 5]
  prior_temperature: [0.1, 0.2, 0.5, 0.8, 1, 1.2]
  calibration_share: [0.01, 0.05, 0.1, 0.2, 0.3, 0.4]
  few_shot: [1, 5, 20, 100, 1000]  # votes for each class, in all
  top_k: [2, 3, 5, 15]

conformal:
  coverage: [0.9, 0.95]
  per_class: false  # true holds the coverage within each true class, on clean images

consensus:  # what votes buy
  run: true
  items: 2000  # at most this many are labelled
  votes_per_item: [1, 2, 3, 5, 10]
  calibration_votes: [30, 100, 300, 1000, 3000, 10000]  # in all

theory:
  annotations: [1000, 8000, 64000, 608000]  # for Theorem 2
  resamples: 1000

timing:
  run: true
  batches: [32, 128, 512]
  classes: [10, 100, 1000]

# Which flagged annotators to leave out: those who click at `random`, all (true) or none (false).
drop_unreliable: random

# The codes of findings that may not stop the study, as the errors name them.
accept: []

ship:
  method: null  # a row of the main table, such as temperature, in place of the recommended one
  anyway: false  # true is the same as accept: [class-order]
  # Set one of the next two, and the bundle also says which items a person should review.
  max_error: null  # among the items that nobody reviews, such as 0.02
  review_share: null  # of all items, such as 0.1
  coverage: null  # such as 0.9, and the bundle also gives a set of classes
  per_class: false  # true holds max_error and coverage within each true class
  damage: true  # false if your images are never blurred, noisy or badly lit
  confidence: 0.95  # how sure the limit of max_error is
  target: null  # what the promises count as right: votes or labels
