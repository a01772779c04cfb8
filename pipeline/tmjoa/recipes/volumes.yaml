# For 3D scans that are already cropped and are not jaw joints.
#
# Edit, then run `dvc repro`: only what a change affects is computed again.
# tmjoa's docs/settings.md lists every key and its default.

cohort:
  modality: volumes
  columns: {}             # your own headers, such as {patient: Chart no, label: Diagnosis}
  # positive: [2, 3]      # the label values that count as positive, such as grades
  # negative: [0, 1]

split:                    # by patient, stratified by label and site; a `split` column overrides it
  protocol: holdout       # or kfold, site, scanner, date
  test: 0.2               # share of all patients
  inner_folds: 5          # the rest are cross-validated, to choose the blend and the threshold
  seed: 0

resample:
  size: 64                # each volume is fitted into a cube of this many voxels a side

slices:                   # named sets of `count` slices a plane, over the middle `span` of the cube
  planes: {planes: [axial, sagittal, coronal], count: 8, span: 0.6}
  # cube: {planes: [axial], count: 32, span: 1}

backbones:                # a name on the Hugging Face hub, or a local folder
  small: {checkpoint: facebook/dinov2-small, image_size: 112, arithmetic: int8}
  # cnn3d: {checkpoint: cnn3d, image_size: 32}

heads:                    # experiments on a frozen backbone, one line each
  detectors: {slices: planes, backbone: small, pool: detectors}   # a small lesion, anywhere
  codebook: {slices: planes, backbone: small, pool: codebook}     # how each part of the anatomy looks
  grid: {slices: planes, backbone: small, pool: grid}             # changes that keep to their place
  logistic: {slices: planes, backbone: small, pool: logistic}

finetunes: {}             # experiments that also train the backbone
  # For a 3D CNN from nothing, delete the {} above, and uncomment the next line and those for cube and cnn3d.
  # cnn3d: {slices: cube, backbone: cnn3d, pool: mean, lr: 1e-3, backbone_lr: 1e-3, shift: 0.05, precision: float32}

ensembles: {}             # name: [experiment, experiment, ...], scored by their mean probability
auto: true                # adds the model `auto`, which weights the experiments on validation

evaluate:
  threshold: youden       # or f1, or sensitivity
  sealed: false           # true hides every test figure while you explore
