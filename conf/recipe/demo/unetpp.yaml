# @package model
weights: null
size: 64
epochs: 4
cpu_seconds_per_frame: 0.02
network:
  encoder_name: resnet18
  encoder_depth: 3
  decoder_channels: [32, 16, 8]
optimizer:
  lr: 5.0e-3
cosine_schedule: true
