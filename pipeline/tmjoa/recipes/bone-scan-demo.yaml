# The bone-scan paper's three models on synthetic skull views, at a size for a laptop.
#
# Edit, then run `dvc repro`: only what a change affects is computed again.
# tmjoa's docs/settings.md lists every key and its default.

cohort:
  modality: bone-scan-head

phantom:                  # synthetic scans in place of a sheet: no result says anything of patients
  patients: 200
  seed: 1

split:                    # needs a `date` column; a patient is never on both sides of the cut
  protocol: date
  test: 0.24              # the share of latest visits; or fix the cut with test_from: "2022-01-01"
  val: 0.2                # share of the other patients
  seed: 0

resample: {}              # the crop follows from the modality

slices:
  image: {}               # a bone scan is a bag of one image

backbones:                # any ViT, VGG19 or EfficientNet can be added, by hub name or local folder
  vgg16: {checkpoint: timm/vgg16.tv_in1k, image_size: 96}
  lite: {checkpoint: vgg16-lite, image_size: 96}

training:                 # shared by all experiments; each may set its own value of any key
  pool: mean
  weight_decay: 0         # which makes AdamW plain Adam
  plateau_factor: 1       # a constant learning rate
  label_smoothing: 0
  dropout: 0.3
  precision: float32      # exact arithmetic
  batch_size: 16
  epochs: 15
  patience: 8             # epochs without a better validation AUC before stopping
  flip: false             # the paper names the kinds of augmentation; the amounts are ours
  rotation_deg: 10
  shift: 0.05
  zoom: 0.05
  shear_deg: 5
  brightness: 0.1
  views: 4                # stored versions of each image; Lite augments anew at every step

heads:
  vgg16-frozen: {slices: image, backbone: vgg16, hidden: 128, lr: 3e-4}

finetunes:
  vgg16-finetuned: {slices: image, backbone: vgg16, hidden: 128, blocks: 1, start_from: vgg16-frozen,
                    lr: 1e-5, backbone_lr: 1e-5}
  vgg16-lite: {slices: image, backbone: lite, lr: 1e-3, backbone_lr: 1e-3, epochs: 30, patience: 15}

ensembles:                # each is the mean probability of its members
  frozen-finetuned: [vgg16-frozen, vgg16-finetuned]
  frozen-lite: [vgg16-frozen, vgg16-lite]
  finetuned-lite: [vgg16-finetuned, vgg16-lite]
  all-three: [vgg16-frozen, vgg16-finetuned, vgg16-lite]

evaluate:
  threshold: youden       # or f1, or sensitivity
  sealed: false           # true hides every test figure while you explore
