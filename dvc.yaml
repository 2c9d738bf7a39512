# Each stage is the script stages/NAME.py, which Python finds as humanprior.stages.NAME.
# It depends on artifacts/.code/NAME, which `check` writes: the hashes of the code that it imports,
# the versions of the libraries that compute it, and the values of the keys under its `meta.params`.
# So a key that is left out takes its default.
# The study's name is in every stage name and path, so switching back to a study runs nothing.
vars:
  - package: humanprior
  - scripts: stages

stages:
  check:
    cmd: python -m humanprior.stages.check
    deps: ["${package}", "${scripts}", requirements.txt]
    # By value, since dvc exp run rewrites the file's layout.
    params: [{params.yaml: }]
    outs: [artifacts/.code]

  download:
    matrix: &study {s: ["${study.name}"]}
    cmd: python -m humanprior.stages.download
    deps: [artifacts/.code/download]
    meta: {params: [study.data, study.pins]}
    outs: [&downloads "data/${item.s}/downloads"]

  prepare:
    matrix: *study
    cmd: python -m humanprior.stages.prepare
    deps: [artifacts/.code/prepare, *downloads, "${study.inputs}"]
    meta: {params: [study.data]}
    # A study has either images or stored scores, and the other store is empty.
    outs:
      - &images data/${item.s}/images.zarr
      - &scores data/${item.s}/scores.zarr
      - &targets data/${item.s}/targets.zarr

  split:
    matrix: *study
    cmd: python -m humanprior.stages.split
    deps: [artifacts/.code/split, *targets]
    meta: {params: [split, study.calibration_share, study.target, study.groups]}
    outs: [&splits "artifacts/${item.s}/splits.zarr"]

  weights:
    matrix: &models {s: ["${study.name}"], m: "${study.models}"}
    cmd: python -m humanprior.stages.weights ${item.m}
    deps: ["artifacts/.code/weights-${item.m}", *images, *scores, "${study.inputs}"]
    meta: {params: ["models.${item.m}", study.pins]}
    outs: [&weights "data/${item.s}/weights/${item.m}"]

  extract:
    matrix: *models
    cmd: python -m humanprior.stages.extract ${item.m}
    deps: [artifacts/.code/extract, *images, *scores, *weights]
    meta: {params: [extract]}
    outs: [&output "artifacts/${item.s}/outputs/${item.m}.zarr"]

  extract_shift:
    matrix: &shifted {s: ["${study.name}"], m: "${study.shift.models}"}
    cmd: python -m humanprior.stages.extract_shift ${item.m}
    deps: [artifacts/.code/extract_shift, *images, *scores, *weights, *output]
    meta:
      params:
        - extract
        - [study.shift.images, study.shift.corruptions, study.shift.severities]
        - [shift.fit_corruptions, shift.fit_copies, shift.seed]
    outs: [&corrupted "artifacts/${item.s}/shifted/${item.m}.zarr"]

  priors:
    matrix: *study
    cmd: python -m humanprior.stages.priors
    deps: [artifacts/.code/priors, *targets, *splits, &outputs "artifacts/${item.s}/outputs"]
    meta: {params: [study.priors]}
    outs: [&priors "artifacts/${item.s}/priors"]

  tune:
    matrix: *study
    cmd: python -m humanprior.stages.tune
    deps: [artifacts/.code/tune, *targets, *splits, *outputs, *priors]
    meta: &tuned
      params:
        - &design
          - tune
          - study.models
          - study.ensemble
          - study.opinions
          - study.features
          - study.priors
          - study.main_prior
          - study.proxy_prior
          - study.target
          - study.skip
          - study.groups
    outs: [&calibrators "artifacts/${item.s}/calibrators"]

  evaluate:
    matrix: *study
    cmd: python -m humanprior.stages.evaluate
    deps: [artifacts/.code/evaluate, *targets, *splits, *outputs, *priors, *calibrators]
    meta: *tuned
    outs: ["artifacts/${item.s}/tables/evaluate", "artifacts/${item.s}/reliability.csv"]
    metrics: ["artifacts/${item.s}/metrics.json"]

  shift:
    matrix: *shifted
    cmd: python -m humanprior.stages.shift ${item.m}
    deps: [artifacts/.code/shift, *corrupted, *targets, *splits, *outputs, *priors, *calibrators]
    meta: {params: [*design, shift, conformal]}
    outs:
      - artifacts/${item.s}/tables/shift-${item.m}
      - artifacts/${item.s}/shift-calibrators/${item.m}

  sweeps:
    matrix: *study
    cmd: python -m humanprior.stages.sweeps
    deps: [artifacts/.code/sweeps, *targets, *splits, *outputs, *priors, *calibrators]
    meta: {params: [*design, sweeps]}
    outs: ["artifacts/${item.s}/tables/sweeps", "artifacts/${item.s}/alpha.csv"]

  conformal:
    matrix: *study
    cmd: python -m humanprior.stages.conformal
    deps: [artifacts/.code/conformal, *targets, *splits, *outputs, *priors, *calibrators]
    meta: {params: [*design, conformal]}
    outs: ["artifacts/${item.s}/tables/conformal"]

  examples:
    matrix: *study
    cmd: python -m humanprior.stages.examples
    deps: [artifacts/.code/examples, *targets, *splits, *outputs, *priors, *calibrators, *images]
    meta: *tuned
    outs: ["artifacts/${item.s}/tables/examples"]

  theory:
    matrix: *study
    cmd: python -m humanprior.stages.theory
    deps: [artifacts/.code/theory, *targets, *splits, *outputs, *priors, *calibrators]
    meta: {params: [*design, theory]}
    outs: ["artifacts/${item.s}/tables/theory"]

  timing:
    matrix: *study
    cmd: python -m humanprior.stages.timing
    deps: [artifacts/.code/timing, *targets, *scores, &all_weights "data/${item.s}/weights"]
    meta: {params: [timing, extract, study.models]}
    outs: ["artifacts/${item.s}/tables/timing"]

  # Every registered experiment that has no stage above. `check` adds their params.
  experiments:
    matrix: *study
    cmd: python -m humanprior.stages.experiments
    deps: [artifacts/.code/experiments, *targets, *splits, *outputs, *priors, *calibrators]
    meta: *tuned
    outs: ["artifacts/${item.s}/tables/experiments"]

  claims:
    matrix: *study
    cmd: python -m humanprior.stages.claims
    deps: [artifacts/.code/claims, &tables "artifacts/${item.s}/tables"]
    meta: {params: [study.shift.models, study.priors]}
    outs: [&claims "artifacts/${item.s}/claims"]

  ship:
    matrix: *study
    cmd: python -m humanprior.stages.ship
    deps:
      - artifacts/.code/ship
      - artifacts/${item.s}/tables/evaluate
      - *targets
      - *splits
      - *outputs
      - *priors
      - *images
      - *scores
      - *all_weights
      - ${study.inputs}
    meta: {params: [*design, study.data, extract, ship]}
    outs: [&bundle "artifacts/${item.s}/bundle"]

  report:
    matrix: *study
    cmd: python -m humanprior.stages.report
    deps: [artifacts/.code/report, *tables, *claims, *bundle, *downloads, *all_weights, *outputs]
    meta: {params: [study, split, tune]}
    outs: ["reports/${item.s}"]

artifacts:
  bundle:
    path: artifacts/${study.name}/bundle
    type: model
    desc: The recommended calibrator, with its card and its model

plots:
  - artifacts/${study.name}/alpha.csv:
      title: NLL of the target by the prior's weight
      x: alpha
      y: target_nll
  - artifacts/${study.name}/reliability.csv:
      title: Reliability of hpc against the target
      x: confidence
      y: outcome
