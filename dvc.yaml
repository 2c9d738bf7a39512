# Each stage is humanprior/stages/<stage>.py. Its code dependency is artifacts/.code/<stage>: the
# hashes of the files that it imports, which `check` lists after validating params.yaml.
# The study's name is in every stage name and path, so switching back to a study runs nothing.
vars:
  - package: humanprior
  - scripts: stages

stages:
  check:
    cmd: python -m humanprior.stages.check
    deps: ["${package}", "${scripts}"]
    # By value, since dvc exp run rewrites the file's layout.
    params: [{params.yaml: }]
    outs: [artifacts/.code]

  download:
    matrix: &study {s: ["${study.name}"]}
    cmd: python -m humanprior.stages.download
    deps: [artifacts/.code/download]
    params: [study.data, study.pins]
    outs: ["data/${item.s}/downloads"]

  prepare:
    matrix: *study
    cmd: python -m humanprior.stages.prepare
    deps: [artifacts/.code/prepare, "data/${item.s}/downloads", "${study.inputs}"]
    params: [study.data]
    outs: ["data/${item.s}/images.zarr", "data/${item.s}/targets.zarr"]

  split:
    matrix: *study
    cmd: python -m humanprior.stages.split
    deps: [artifacts/.code/split, "data/${item.s}/targets.zarr"]
    params: [split, study.calibration_share, study.target, study.groups]
    outs: ["artifacts/${item.s}/splits.zarr"]

  weights:
    matrix: &models {s: ["${study.name}"], m: "${study.models}"}
    cmd: python -m humanprior.stages.weights ${item.m}
    deps: [artifacts/.code/weights, "data/${item.s}/images.zarr", "${study.inputs}"]
    params: ["models.${item.m}", study.pins]
    outs: ["data/${item.s}/weights/${item.m}"]

  extract:
    matrix: *models
    cmd: python -m humanprior.stages.extract ${item.m}
    deps:
      - artifacts/.code/extract
      - &images data/${item.s}/images.zarr
      - data/${item.s}/weights/${item.m}
    params: [extract]
    outs: ["artifacts/${item.s}/outputs/${item.m}.zarr"]

  extract_shift:
    matrix: &shifted {s: ["${study.name}"], m: "${study.shift.models}"}
    cmd: python -m humanprior.stages.extract_shift ${item.m}
    deps:
      - artifacts/.code/extract_shift
      - data/${item.s}/images.zarr
      - data/${item.s}/weights/${item.m}
      - artifacts/${item.s}/outputs/${item.m}.zarr
    params:
      - extract
      - study.shift.images
      - study.shift.corruptions
      - study.shift.severities
      - shift.fit_corruptions
      - shift.fit_copies
      - shift.seed
    outs: ["artifacts/${item.s}/shifted/${item.m}.zarr"]

  priors:
    matrix: *study
    cmd: python -m humanprior.stages.priors
    deps:
      - artifacts/.code/priors
      - data/${item.s}/images.zarr
      - data/${item.s}/targets.zarr
      - artifacts/${item.s}/splits.zarr
      - artifacts/${item.s}/outputs
    params: [study.priors]
    outs: ["artifacts/${item.s}/priors"]

  tune:
    matrix: *study
    cmd: python -m humanprior.stages.tune
    deps:
      - artifacts/.code/tune
      - data/${item.s}/targets.zarr
      - artifacts/${item.s}/splits.zarr
      - artifacts/${item.s}/outputs
      - artifacts/${item.s}/priors
    params:
      - tune
      - study.models
      - study.ensemble
      - study.features
      - study.main_prior
      - study.proxy_prior
      - study.target
      - study.skip
    outs: ["artifacts/${item.s}/calibrators"]

  evaluate:
    matrix: *study
    cmd: python -m humanprior.stages.evaluate
    deps:
      - artifacts/.code/evaluate
      - &targets data/${item.s}/targets.zarr
      - &splits artifacts/${item.s}/splits.zarr
      - &outputs artifacts/${item.s}/outputs
      - &priors artifacts/${item.s}/priors
      - &calibrators artifacts/${item.s}/calibrators
    params: [tune, study.models, study.ensemble, study.main_prior, study.proxy_prior, study.skip, study.groups]
    outs: ["artifacts/${item.s}/tables/evaluate", "artifacts/${item.s}/reliability.csv"]
    metrics: ["artifacts/${item.s}/metrics.json"]

  shift:
    matrix: *shifted
    cmd: python -m humanprior.stages.shift ${item.m}
    deps:
      - artifacts/.code/shift
      - artifacts/${item.s}/shifted/${item.m}.zarr
      - *targets
      - *splits
      - *outputs
      - *priors
      - *calibrators
    params: [shift.clean_copies, conformal]
    outs:
      - artifacts/${item.s}/tables/shift-${item.m}
      - artifacts/${item.s}/shift-calibrators/${item.m}

  sweeps:
    matrix: *study
    cmd: python -m humanprior.stages.sweeps
    deps: [artifacts/.code/sweeps, *targets, *splits, *outputs, *priors, *calibrators]
    params: [sweeps, study.models, study.priors, study.main_prior, study.proxy_prior]
    outs: ["artifacts/${item.s}/tables/sweeps", "artifacts/${item.s}/alpha.csv"]

  conformal:
    matrix: *study
    cmd: python -m humanprior.stages.conformal
    deps: [artifacts/.code/conformal, *targets, *splits, *outputs, *priors, *calibrators]
    params: [conformal, study.models, study.main_prior]
    outs: ["artifacts/${item.s}/tables/conformal"]

  examples:
    matrix: *study
    cmd: python -m humanprior.stages.examples
    deps: [artifacts/.code/examples, *targets, *splits, *outputs, *priors, *calibrators, *images]
    params: [study.models]
    outs: ["artifacts/${item.s}/tables/examples"]

  theory:
    matrix: *study
    cmd: python -m humanprior.stages.theory
    deps: [artifacts/.code/theory, *targets, *splits, *outputs, *priors, *calibrators]
    params: [theory, study.models]
    outs: ["artifacts/${item.s}/tables/theory"]

  timing:
    matrix: *study
    cmd: python -m humanprior.stages.timing
    deps: [artifacts/.code/timing, "data/${item.s}/weights"]
    params: [timing, extract, study.models]
    outs: ["artifacts/${item.s}/tables/timing"]

  claims:
    matrix: *study
    cmd: python -m humanprior.stages.claims
    deps: [artifacts/.code/claims, "artifacts/${item.s}/tables"]
    params: [study.shift.models]
    outs: ["artifacts/${item.s}/claims"]

  report:
    matrix: *study
    cmd: python -m humanprior.stages.report
    deps: [artifacts/.code/report, "artifacts/${item.s}/tables", "artifacts/${item.s}/claims"]
    params: [study, split, tune]
    outs: ["reports/${item.s}"]

plots:
  - artifacts/${study.name}/alpha.csv:
      title: NLL of the target by the prior's weight
      x: alpha
      y: target_nll
  - artifacts/${study.name}/reliability.csv:
      title: Reliability of hpc against the target
      x: confidence
      y: outcome
