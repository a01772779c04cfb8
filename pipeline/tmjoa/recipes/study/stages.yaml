# The stages of every study; edit params.yaml, not this file.
#
#   inputs -+-> resample -+-> slice -+-> embed -> train -+-> evaluate -> report
#           |             |          +-> finetune -------+
#           |             +-> split -> (train, finetune, evaluate)
#           +-> contact
#
# Each stage depends on its plan, which `inputs` writes: its settings and a hash of its code.
# Of a folder of cases it depends on the index, which holds their checksums.
# `persist` on the metrics turns off DVC's run cache, which would copy pictures and ids into the
# cache that `dvc push --run-cache` sends. The feature store does that job instead.
stages:
  inputs:
    cmd: python -m tmjoa.stages inputs
    always_changed: true
    params:
      - params.yaml:  # the whole file, since any of its sections may be left out
    outs:
      - data/inputs: {cache: false}
    metrics:
      - metrics/inputs.json: &tracked {cache: false, persist: true}

  resample:
    cmd: python -m tmjoa.stages resample
    deps: [data/inputs/plans/resample.json, data/inputs/scans.json, data/inputs/obstacle.json]
    outs:
      - features/volumes: {cache: false}
    metrics:
      - metrics/resample.json: *tracked

  split:
    cmd: python -m tmjoa.stages split
    deps:
      - data/inputs/plans/split.json
      - data/inputs/rows.json
      - features/volumes/index.json
      - split.json  # which it adds new patients to; as an out, DVC would delete it first
    outs:
      - data/folds.json: {cache: false}
    metrics:
      - metrics/split.json: *tracked

  contact:
    cmd: python -m tmjoa.stages contact
    deps: [data/inputs/plans/contact.json, data/inputs/places.json]
    outs:
      - reports/contact.html: {cache: false}
    metrics:
      - metrics/contact.json: *tracked

  slice:
    foreach: ${slices}
    do:
      cmd: python -m tmjoa.stages slice@${key}
      deps: ["data/inputs/plans/slice-${key}.json", features/volumes/index.json]
      params: ["slices.${key}"]
      outs:
        - features/slices/${key}: {cache: false}
      metrics:
        - metrics/slice/${key}.json: *tracked

  embed:
    foreach: ${heads}
    do:
      cmd: python -m tmjoa.stages embed@${key}
      deps:
        - data/inputs/plans/embed-${key}.json
        - data/inputs/weights/${item.backbone}.json
        - features/slices/${item.slices}/index.json
      params: ["backbones.${item.backbone}"]
      outs: ["features/embeddings/${key}.h5"]
      metrics:
        - metrics/embed/${key}.json: *tracked

  train:
    foreach: ${heads}
    do:
      cmd: python -m tmjoa.stages train@${key}
      deps:
        - data/inputs/plans/train-${key}.json
        - data/inputs/weights/${item.backbone}.json
        - data/folds.json
        - features/embeddings/${key}.h5
      params: ["heads.${key}"]
      outs: ["models/runs/${key}"]
      metrics:
        - metrics/train/${key}.json: *tracked

  finetune:
    foreach: ${finetunes}
    do:
      cmd: python -m tmjoa.stages finetune@${key}
      deps:
        - data/inputs/plans/finetune-${key}.json
        - data/inputs/weights/${item.backbone}.json
        - data/folds.json
        - features/slices/${item.slices}/index.json
      params: ["finetunes.${key}", "backbones.${item.backbone}"]
      outs: ["models/runs/${key}"]
      metrics:
        - metrics/finetune/${key}.json: *tracked

  evaluate:
    cmd: python -m tmjoa.stages evaluate
    deps:
      - data/inputs/plans/evaluate.json
      - data/inputs/hashes.json
      - split.json
      - data/inputs/rows.json
      - data/inputs/weights
      - data/folds.json
      - features/volumes/index.json
      - models/runs
    outs:
      - models/bundles
      - models/scores.json
      - data/predictions.csv: {cache: false}
      - metrics/details: {cache: false}
      - metrics/identity.json: {cache: false}
      - metrics/plots: {cache: false}
    metrics:
      - metrics/evaluate.json: *tracked
      - metrics/experiments: {cache: false}

  report:
    cmd: python -m tmjoa.stages report
    deps:
      - data/inputs/plans/report.json
      - data/inputs/rows.json
      - data/folds.json
      - features/volumes/index.json
      - metrics/identity.json
      - models/bundles
      - models/runs
    outs:
      - reports/index.html: {cache: false}
      - reports/manuscript.docx: {cache: false}
      - reports/pseudonyms.csv: {cache: false}
      - reports/figures: {cache: false}
      - reports/tables: {cache: false}
    metrics:
      - metrics/report.json: *tracked

plots:
  - ROC:
      template: .dvc/plots/lines.json
      x: fpr
      y: {metrics/plots/roc.csv: tpr}
      x_label: 1 - specificity
      y_label: sensitivity
  - Learning:
      template: .dvc/plots/lines.json
      x: epoch
      y: {metrics/plots/learning.csv: val_auc}
      y_label: validation AUC
