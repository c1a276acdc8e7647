# @package model
weights: null
size: 256
epochs: 60
cpu_seconds_per_frame: 0.11
settings:
  optimizer: AdamW
  lr0: 0.002
  momentum: 0.9
  cos_lr: true
  # A step for every batch. Ultralytics would add up four, and its bias warm-up is for SGD.
  nbs: 16
  warmup_epochs: 1
  warmup_bias_lr: 0.0
  mosaic: 0.0
  flipud: 0.5
  scale: 0.4
  hsv_s: 0.4
  hsv_v: 0.3
