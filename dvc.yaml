# Each stage lists its script and the code that it imports, its inputs, and its params. It can read
# no other params. The study's name is in every stage name and path, so switching back runs nothing.
# In a project from `humanprior init`, versions.txt stands for the code.
stages:
  check:
    cmd: python -m humanprior.stages.check
    deps: [stages/check.py, requirements.txt, humanprior]
    params: [{params.yaml: }]
    # This file never changes. It only makes `check` run first.
    outs: [&checked artifacts/.checked]

  download:
    matrix: &study {s: ["${study.name}"]}
    cmd: python -m humanprior.stages.download
    deps:
      [stages/download.py, requirements.txt, humanprior/core, humanprior/data, humanprior/io,
       humanprior/paper, humanprior/pipeline, humanprior/reader, humanprior/vision,
       *checked]
    params: [study.data, study.pins]
    outs: [&downloads "data/${item.s}/downloads"]

  prepare:
    matrix: *study
    cmd: python -m humanprior.stages.prepare
    deps:
      [stages/prepare.py, requirements.txt, humanprior/core, humanprior/data, humanprior/io,
       humanprior/paper, humanprior/pipeline, humanprior/reader, humanprior/vision,
       *downloads, &inputs "${study.inputs}"]
    params: [study.data, study.inputs, accept]
    # A study of stored scores has those in its sample, and its store of images is empty.
    outs:
      - &images data/${item.s}/images.zarr
      - &rows data/${item.s}/sample.zarr
      - &hashes data/${item.s}/inputs.json

  split:
    matrix: *study
    cmd: python -m humanprior.stages.split
    deps:
      [stages/split.py, requirements.txt, humanprior/core, humanprior/data, humanprior/io,
       humanprior/pipeline, humanprior/study,
       *rows]
    params: [split, study.calibration_share, study.stratified, study.target, study.groups]
    outs: [&splits "artifacts/${item.s}/splits.zarr"]

  weights:
    matrix: &models {s: ["${study.name}"], m: "${study.models}"}
    cmd: python -m humanprior.stages.weights ${item.m}
    deps:
      [stages/weights.py, requirements.txt, humanprior/core, humanprior/data, humanprior/io,
       humanprior/pipeline, humanprior/vision,
       *images, *inputs]
    params: ["models.${item.m}", study.pins, study.inputs, extract.device]
    outs: [&weights "data/${item.s}/weights/${item.m}"]

  # The store of images may hold only their paths, so a stage that opens one also lists the inputs.
  extract:
    matrix: *models
    cmd: python -m humanprior.stages.extract ${item.m}
    deps:
      [stages/extract.py, requirements.txt, humanprior/core, humanprior/io, humanprior/pipeline,
       humanprior/vision,
       *images, *inputs, *weights]
    params: [extract, study.precision, study.inputs]
    outs: [&output "artifacts/${item.s}/outputs/${item.m}.zarr"]

  # `deps` cannot expand a list of models, so a stage that takes them all depends on a folder of
  # their checksums. Git tracks it, so every clone has the same one, even before `dvc pull`.
  checksum:
    matrix: *models
    cmd: python -m humanprior.stages.checksum ${item.m}
    deps:
      [stages/checksum.py, requirements.txt, humanprior/core, humanprior/io, humanprior/pipeline,
       *weights, *output]
    outs:
      - artifacts/.checksums/${item.s}/weights/${item.m}: {cache: false}
      - artifacts/.checksums/${item.s}/outputs/${item.m}: {cache: false}

  extract_damage:
    matrix: *study
    cmd: python -m humanprior.stages.extract_damage
    deps:
      [stages/extract_damage.py, requirements.txt, humanprior/core, humanprior/data, humanprior/io,
       humanprior/pipeline, humanprior/vision,
       *images, *inputs, *rows, *splits, &outputs "artifacts/.checksums/${item.s}/outputs",
       &all_weights "artifacts/.checksums/${item.s}/weights"]
    params:
      [extract, study.inputs, study.models, ship.damage, ship.max_error, ship.review_share,
       ship.coverage, shift.fit_corruptions, shift.fit_copies, shift.leave_out, shift.seed]
    outs: [&damaged "artifacts/${item.s}/damaged.zarr"]

  extract_shift:
    matrix: &shifted {s: ["${study.name}"], m: "${study.shift.models}"}
    cmd: python -m humanprior.stages.extract_shift ${item.m}
    deps:
      [stages/extract_shift.py, requirements.txt, humanprior/core, humanprior/io,
       humanprior/pipeline, humanprior/vision,
       *images, *inputs, *weights, *output]
    params:
      [extract, study.inputs, study.shift.images, study.shift.corruptions, study.shift.severities,
       shift.fit_corruptions, shift.fit_copies, shift.leave_out, shift.seed]
    outs: [&corrupted "artifacts/${item.s}/shifted/${item.m}.zarr"]

  intake:
    matrix: *study
    cmd: python -m humanprior.stages.intake
    deps:
      [stages/intake.py, requirements.txt, humanprior/arrays, humanprior/core, humanprior/crowd,
       humanprior/data, humanprior/io, humanprior/pipeline, humanprior/reader,
       *rows, *outputs]
    params: [study.models, accept, ship.anyway, drop_unreliable]
    outs: [&sample "artifacts/${item.s}/sample.zarr"]

  priors:
    matrix: *study
    cmd: python -m humanprior.stages.priors
    deps:
      [stages/priors.py, requirements.txt, humanprior/arrays, humanprior/core, humanprior/data,
       humanprior/io, humanprior/pipeline, humanprior/priors, humanprior/reader, humanprior/study,
       *sample, *splits]
    params: [study.priors]
    outs: [&priors "artifacts/${item.s}/priors"]

  tune:
    matrix: *study
    cmd: python -m humanprior.stages.tune
    deps:
      [stages/tune.py, requirements.txt, humanprior/arrays, humanprior/calibrators, humanprior/core,
       humanprior/crowd, humanprior/data, humanprior/decisions, humanprior/io, humanprior/metrics,
       humanprior/pipeline, humanprior/priors, humanprior/reader, humanprior/study,
       *sample, *splits, *priors]
    params:
      - &design
        params.yaml:
          [tune, study.ensemble, study.opinions, study.features, study.priors,
           study.main_prior, study.proxy_prior, study.target, study.skip, study.groups]
    outs: [&calibrators "artifacts/${item.s}/calibrators"]

  evaluate:
    matrix: *study
    cmd: python -m humanprior.stages.evaluate
    deps:
      [stages/evaluate.py, requirements.txt, humanprior/arrays, humanprior/calibrators,
       humanprior/core, humanprior/crowd, humanprior/data, humanprior/decisions, humanprior/io,
       humanprior/metrics, humanprior/pipeline, humanprior/priors, humanprior/reader,
       humanprior/study, humanprior/vision,
       *sample, *splits, *priors, *calibrators, *images, *inputs]
    params: [*design, conformal, consensus, study.inputs]
    outs:
      - &evaluate artifacts/${item.s}/tables/evaluate
      - &conformal artifacts/${item.s}/tables/conformal
      - &examples artifacts/${item.s}/tables/examples
      - &consensus artifacts/${item.s}/tables/consensus

  shift:
    matrix: *shifted
    cmd: python -m humanprior.stages.shift ${item.m}
    deps:
      [stages/shift.py, requirements.txt, humanprior/arrays, humanprior/calibrators,
       humanprior/core, humanprior/crowd, humanprior/data, humanprior/decisions, humanprior/io,
       humanprior/metrics, humanprior/pipeline, humanprior/priors, humanprior/reader,
       humanprior/study, humanprior/vision,
       *corrupted, *output, *sample, *splits, *priors, *calibrators]
    params: [*design, shift, conformal]
    outs:
      - &shift artifacts/${item.s}/tables/shift-${item.m}
      - artifacts/${item.s}/shift-calibrators/${item.m}

  checksum_shift:
    matrix: *shifted
    cmd: python -m humanprior.stages.checksum_shift ${item.m}
    deps:
      [stages/checksum_shift.py, requirements.txt, humanprior/core, humanprior/io,
       humanprior/pipeline,
       *shift]
    outs:
      - artifacts/.checksums/${item.s}/shift/${item.m}: {cache: false}

  sweeps:
    matrix: *study
    cmd: python -m humanprior.stages.sweeps
    deps:
      [stages/sweeps.py, requirements.txt, humanprior/arrays, humanprior/calibrators,
       humanprior/core, humanprior/crowd, humanprior/data, humanprior/decisions, humanprior/io,
       humanprior/metrics, humanprior/paper, humanprior/pipeline, humanprior/priors,
       humanprior/reader, humanprior/study,
       *sample, *splits, *priors, *calibrators]
    params: [*design, sweeps]
    outs: [&sweeps "artifacts/${item.s}/tables/sweeps", "artifacts/${item.s}/alpha.csv"]

  theory:
    matrix: *study
    cmd: python -m humanprior.stages.theory
    deps:
      [stages/theory.py, requirements.txt, humanprior/arrays, humanprior/calibrators,
       humanprior/core, humanprior/crowd, humanprior/data, humanprior/decisions, humanprior/io,
       humanprior/metrics, humanprior/paper, humanprior/pipeline, humanprior/priors,
       humanprior/reader, humanprior/study,
       *sample, *splits, *priors, *calibrators]
    params: [*design, theory]
    outs: [&theory "artifacts/${item.s}/tables/theory"]

  timing:
    matrix: *study
    cmd: python -m humanprior.stages.timing
    deps:
      [stages/timing.py, requirements.txt, humanprior/arrays, humanprior/calibrators,
       humanprior/core, humanprior/crowd, humanprior/data, humanprior/io, humanprior/pipeline,
       humanprior/priors, humanprior/reader, humanprior/study, humanprior/vision,
       *rows, *images, *inputs, *all_weights]
    params: [timing, extract, study.precision, study.models, study.inputs]
    outs: [&timing "artifacts/${item.s}/tables/timing"]

  claims:
    matrix: *study
    cmd: python -m humanprior.stages.claims
    deps:
      [stages/claims.py, requirements.txt, humanprior/arrays, humanprior/calibrators,
       humanprior/core, humanprior/crowd, humanprior/data, humanprior/decisions, humanprior/io,
       humanprior/metrics, humanprior/paper, humanprior/pipeline, humanprior/priors,
       humanprior/reader, humanprior/study,
       *evaluate, *sweeps, *conformal, *examples, *theory, *timing, *consensus,
       &checksums "artifacts/.checksums/${item.s}"]
    params: [study.shift.models, study.priors]
    outs: [&claims "artifacts/${item.s}/tables/claims"]

  ship:
    matrix: *study
    cmd: python -m humanprior.stages.ship
    deps:
      [stages/ship.py, requirements.txt, humanprior/arrays, humanprior/calibrators, humanprior/core,
       humanprior/crowd, humanprior/data, humanprior/decisions, humanprior/deploy, humanprior/io,
       humanprior/metrics, humanprior/pipeline, humanprior/priors, humanprior/reader,
       humanprior/report, humanprior/study, humanprior/vision,
       *evaluate, *sample, *splits, *priors, *calibrators, *damaged, *images, *outputs,
       *all_weights, *inputs]
    params: [*design, study.data, study.inputs, study.precision, extract, shift, ship, accept]
    outs:
      - &rehearsal artifacts/${item.s}/tables/rehearsal
      - &bundle artifacts/${item.s}/bundle
      - artifacts/${item.s}/shipped/reliability.csv
      - artifacts/${item.s}/shipped/raw_reliability.csv
    metrics: ["artifacts/${item.s}/shipped/metrics.json"]

  report:
    matrix: *study
    cmd: python -m humanprior.stages.report
    deps:
      [stages/report.py, requirements.txt, humanprior/arrays, humanprior/calibrators,
       humanprior/core, humanprior/crowd, humanprior/data, humanprior/decisions, humanprior/deploy,
       humanprior/io, humanprior/metrics, humanprior/paper, humanprior/pipeline, humanprior/priors,
       humanprior/reader, humanprior/report, humanprior/study, humanprior/vision,
       *evaluate, *sweeps, *conformal, *examples, *theory, *timing, *consensus, *checksums,
       *claims, *rehearsal, *bundle, *downloads, *images, *hashes]
    # The report ends with a copy of the params.
    params: [{params.yaml: }]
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
  - reliability:
      title: Reliability of the shipped method and of the raw model
      x: confidence
      y:
        artifacts/${study.name}/shipped/reliability.csv: outcome
        artifacts/${study.name}/shipped/raw_reliability.csv: outcome
