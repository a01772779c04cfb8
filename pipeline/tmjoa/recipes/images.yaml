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
  size: 224               # each image is resized to a square of this many pixels

slices:
  image: {}               # a bag of one image

backbones:                # a name on the Hugging Face hub, or a local folder
  small: {checkpoint: facebook/dinov2-small, image_size: 224}
  vgg16: {checkpoint: timm/vgg16.tv_in1k, image_size: 96}
  lite: {checkpoint: vgg16-lite, image_size: 48}   # raise it if fine detail matters

training:                 # shared by all experiments; each may set its own value of any key
  pool: mean
  batch_size: 16
  shift: 0.05
  zoom: 0.1
  brightness: 0.1

heads:                    # experiments on a frozen backbone, one line each
  dinov2-logistic: {slices: image, backbone: small, pool: logistic}
  vgg16-logistic: {slices: image, backbone: vgg16, pool: logistic}
  # For the bone-scan paper's other two models, uncomment the lines for vgg16-frozen and -finetuned.
  # vgg16-frozen: {slices: image, backbone: vgg16, hidden: 128, lr: 3e-4}

finetunes:                # experiments that also train the backbone
  vgg16-lite: {slices: image, backbone: lite, lr: 1e-3, backbone_lr: 1e-3, epochs: 40, patience: 20,
               precision: float32}
  # vgg16-finetuned: {slices: image, backbone: vgg16, hidden: 128, blocks: 1, start_from: vgg16-frozen, lr: 1e-5, backbone_lr: 1e-5, epochs: 10}

ensembles: {}             # name: [experiment, experiment, ...], scored by their mean probability
auto: true                # adds the model `auto`, which weights the experiments on validation

evaluate:
  threshold: youden       # or f1, or sensitivity
  sealed: false           # true hides every test figure while you explore
  show_pictures: false    # true puts images in the report: first check that none has a name in it
