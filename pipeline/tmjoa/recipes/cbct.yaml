# Our best models for CBCT, beside the paper's, so that your own cohort shows which is better.
#
# Edit, then run `dvc repro`: only what a change affects is computed again.
# tmjoa's docs/settings.md lists every key and its default.

cohort:
  modality: cbct
  columns: {}             # your own headers, such as {patient: Chart no, label: Diagnosis}
  # positive: [2, 3]      # the label values that count as osteoarthritis, such as grades
  # negative: [0, 1]
  # grade: Grade          # to learn a severity too; docs/targets.md has these three
  # findings: [erosion, cyst]
  # clinical: [age, sex, pain]

split:                    # by patient, stratified by label and site; a `split` column overrides it
  protocol: holdout       # or kfold, site, scanner, date
  test: 0.2               # share of all patients
  inner_folds: 5          # the rest are cross-validated, to choose the blend and the threshold
  seed: 0

resample:                 # the box cut around each condyle; left joints are mirrored
  box_mm: 40
  spacing_mm: 0.25
  single_joint: locate    # or middle, for small fields that are already centred on the condyle

slices:                   # named sets of `count` slices a plane, showing the middle `field` of the box
  close: {planes: [axial, sagittal, coronal], count: 8, field: 0.7}
  axial: {planes: [axial], count: 24}
  # cube: {planes: [axial], count: 48, field: 0.7, span: 1}

backbones:                # a name on the Hugging Face hub, or a local folder
  # Sized for a laptop. With a GPU, try facebook/dinov2-base at 224.
  small: {checkpoint: facebook/dinov2-small, image_size: 112, arithmetic: int8}
  # cnn3d: {checkpoint: cnn3d, image_size: 48}

training:                 # shared by all experiments; each may set its own value of any key
  epochs: 30
  patience: 10            # epochs without a better validation AUC before stopping

heads:                    # experiments on a frozen backbone, one line each
  detectors: {slices: close, backbone: small, pool: detectors}   # a small lesion, anywhere
  codebook: {slices: close, backbone: small, pool: codebook}     # how each part of the anatomy looks
  grid: {slices: close, backbone: small, pool: grid}             # changes that keep to their place
  logistic: {slices: close, backbone: small, pool: logistic}

finetunes:                # experiments that also train the backbone's last two blocks
  # The paper's model on this backbone, with stored views and a sampled gradient; the recipe
  # cbct-paper has the original. It is here for comparison, and is fitted once, as in the paper.
  # Even so it takes most of the time: for `auto` alone, delete its line, and write {} after
  # `finetunes:` above.
  paper: {slices: axial, backbone: small, lr: 5e-4, backbone_lr: 5e-5, moves: slices, flip: true, gradient_slices: 6, cross_validate: false}
  # For a 3D CNN trained from nothing, uncomment the next line and those for cube and cnn3d above.
  # cnn3d: {slices: cube, backbone: cnn3d, pool: mean, lr: 1e-3, backbone_lr: 1e-3, shift: 0.05, precision: float32}

ensembles: {}             # name: [experiment, experiment, ...], scored by their mean probability
auto: [detectors, codebook, grid, logistic]   # what the model `auto` may blend; true for all

evaluate:
  threshold: youden       # or f1, or sensitivity
  sealed: false           # true hides every test figure while you explore
