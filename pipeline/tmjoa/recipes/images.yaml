# For 2D images that are already cropped.
#
# Edit, then run `dvc repro`: only what a change affects is computed again.
# tmjoa's docs/settings.md lists every key and its default.

cohort:
  modality: images
  columns: {}             # your own headers, such as {patient: Chart no, label: Diagnosis}
  # positive: [2, 3]      # the label values that count as positive, such as grades
  # negative: [0, 1]

split:                    # by patient, stratified by label and site; a `split` column overrides it
  protocol: holdout       # or kfold, site, scanner, date
  test: 0.2               # share of all patients
  inner_folds: 5          # the rest are cross-validated, to choose the blend and the threshold
  seed: 0

resample:
  size: 336               # each image is resized to a square of this many pixels
  mirror_left: true       # images whose `side` is left are mirrored, to look like right ones

slices:
  image: {}               # a bag of one image

backbones:                # a name on the Hugging Face hub, or a local folder
  # With a GPU, try facebook/dinov2-base. The recipe bone-scan-head has VGG models to copy.
  small: {checkpoint: facebook/dinov2-small, image_size: 336, arithmetic: int8}

heads:                    # experiments on a frozen backbone, one line each
  detectors: {slices: image, backbone: small, pool: detectors}   # a small lesion, anywhere
  codebook: {slices: image, backbone: small, pool: codebook}     # how each part of the anatomy looks
  grid: {slices: image, backbone: small, pool: grid}             # changes that keep to their place
  dinov2-logistic: {slices: image, backbone: small, pool: logistic}

finetunes: {}             # experiments that also train the backbone's last blocks

ensembles: {}             # name: [experiment, experiment, ...], scored by their mean probability
auto: true                # adds the model `auto`, which weights the experiments on validation

evaluate:
  threshold: youden       # or f1, or sensitivity
  sealed: false           # true hides every test figure while you explore
  show_pictures: false    # true puts images in the report: first check that none has a name in it
