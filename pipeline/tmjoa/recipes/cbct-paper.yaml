# The 14 experiments of the CBCT paper. At full size they need a GPU.
#
# Edit, then run `dvc repro`: only what a change affects is computed again.
# tmjoa's docs/settings.md lists every key and its default.

cohort:
  modality: cbct
  columns: {}             # your own headers, such as {patient: Chart no, label: Diagnosis}
  # positive: [2, 3]      # the label values that count as osteoarthritis, such as grades
  # negative: [0, 1]

split:                    # by patient, in the paper's proportions; a `split` column overrides it
  protocol: holdout
  test: 0.21
  val: 0.24               # share of the rest
  seed: 0

resample:                 # the paper gives no box or voxel size; these are ours
  box_mm: 40
  spacing_mm: 0.25

slices:                   # `count` slices over the middle `span` of the box
  axial-24: {planes: [axial], count: 24, span: 0.6}
  axial-12: {planes: [axial], count: 12, span: 0.6}
  sagittal-24: {planes: [sagittal], count: 24, span: 0.6}

backbones:                # a name on the Hugging Face hub, or a local folder
  imagenet: {checkpoint: google/vit-base-patch16-224, image_size: 224}
  dinov1: {checkpoint: facebook/dino-vitb16, image_size: 224}
  registers: {checkpoint: facebook/dinov2-with-registers-base, image_size: 224}
  dinov2-518: {checkpoint: facebook/dinov2-base, image_size: 518}
  dinov2-224: {checkpoint: facebook/dinov2-base, image_size: 224}
  rad-dino: {checkpoint: microsoft/rad-dino, image_size: 518}

training:                 # shared by all experiments; the comments give the paper's ranges
  pool: attention
  lr: 5e-4
  epochs: 30
  batch_size: 8           # 8 to 16
  patience: 10            # 10 to 15
  plateau_patience: 5     # 5 to 7
  plateau_factor: 0.5     # 0.4 to 0.5
  label_smoothing: 0.05   # 0 to 0.1
  dropout: 0.3
  precision: float32      # exact arithmetic
  moves: slices           # each slice is augmented on its own
  flip: true
  rotation_deg: 10
  views: 4                # frozen heads draw from this many stored versions of each slice

heads:                    # frozen backbones
  imagenet-frozen: {slices: axial-24, backbone: imagenet}
  dinov1-frozen: {slices: axial-24, backbone: dinov1}
  registers-frozen: {slices: axial-24, backbone: registers}
  dinov2-518-frozen: {slices: axial-24, backbone: dinov2-518}
  dinov2-224-frozen: {slices: axial-24, backbone: dinov2-224}
  rad-dino-frozen: {slices: axial-24, backbone: rad-dino}

finetunes:                # the last two blocks at 5e-5, with new augmentation at every step
  imagenet-partial: {slices: axial-24, backbone: imagenet, augmentation: fresh}
  dinov1-partial: {slices: axial-24, backbone: dinov1, augmentation: fresh}
  registers-partial: {slices: axial-24, backbone: registers, augmentation: fresh}
  dinov2-518-partial: {slices: axial-24, backbone: dinov2-518, augmentation: fresh}
  dinov2-224-partial: {slices: axial-24, backbone: dinov2-224, augmentation: fresh}
  mean-pooling: {slices: axial-24, backbone: dinov2-518, augmentation: fresh, pool: mean}
  sagittal: {slices: sagittal-24, backbone: dinov2-518, augmentation: fresh}
  twelve-slices: {slices: axial-12, backbone: dinov2-518, augmentation: fresh}

evaluate:
  threshold: f1           # as in the paper; or youden, or sensitivity
  sealed: false           # true hides every test figure while you explore
