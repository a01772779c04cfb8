# Edit, then run `dvc repro`: only what a change affects is computed again.
# tmjoa's docs/settings.md lists every key and its default.

cohort:
  modality: cbct
  grade: grade            # a column of ordered severities
  findings: [erosion, flattening, osteophyte, sclerosis, cyst]
  clinical: [pain]        # adds the models `clinical` and `combined`

phantom:                  # synthetic scans in place of a sheet: no result says anything of patients
  patients: 100
  seed: 1
  heads: 4                # patients scanned whole, rather than joint by joint
  hard: true              # small lesions, harmless findings that mimic them, streaks and motion

split:                    # by patient, stratified by label and site
  protocol: holdout       # or kfold, site, scanner, date
  test: 0.25              # share of all patients
  inner_folds: 3          # the rest are cross-validated, to choose the blend and the threshold
  seed: 0

resample:                 # the box cut around each condyle; left joints are mirrored
  box_mm: 40
  spacing_mm: 0.333
  single_joint: middle    # or locate: search a small field for the condyle, as in a whole head

slices:                   # named sets of `count` slices a plane, showing the middle `field` of the box
  axial: {planes: [axial], count: 4, field: 0.6}
  planes: {planes: [axial, sagittal, coronal], count: 4, field: 0.6}

backbones:                # a name on the Hugging Face hub, or a local folder
  # Smaller images than the 112 pixels of the recipe cbct, so that the demo is soon done.
  small: {checkpoint: facebook/dinov2-small, image_size: 84, arithmetic: int8}

training:                 # shared by all experiments; each may set its own value of any key
  epochs: 30
  batch_size: 8
  patience: 10            # epochs without a better validation AUC before stopping
  dropout: 0.3
  views: 2                # stored versions of each slice: the plain one and augmented ones

heads:                    # experiments on a frozen backbone, one line each
  attention: {slices: planes, backbone: small, pool: attention, lr: 5e-4, views: 1}
  mean: {slices: planes, backbone: small, pool: mean, lr: 5e-4, views: 1}
  detectors: {slices: planes, backbone: small, pool: detectors}   # a small lesion, anywhere
  codebook: {slices: planes, backbone: small, pool: codebook}     # how each part of the anatomy looks
  grid: {slices: planes, backbone: small, pool: grid}             # changes that keep to their place
  logistic: {slices: planes, backbone: small, pool: logistic}

finetunes:                # experiments that also train the backbone's last `blocks` blocks
  finetune: {slices: axial, backbone: small, blocks: 1, lr: 5e-4, backbone_lr: 5e-5, epochs: 8, cross_validate: false}

ensembles: {}             # name: [experiment, experiment, ...], scored by their mean probability
auto: true                # adds the model `auto`, which weights the experiments on validation

evaluate:
  threshold: youden       # or f1, or sensitivity
  subgroups: [grade, pain]
  sealed: false           # true hides every test figure while you explore
