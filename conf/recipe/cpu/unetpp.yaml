# @package model
defaults:
  - /augmentation/strong@_here_
  - _self_

weights: timm/resnet18.a1_in1k
size: 192
epochs: 12
polyp_free_share: 0.1
distant_share: 0.15
cpu_seconds_per_frame: 0.75
network:
  encoder_name: resnet18
  decoder_channels: [96, 48, 24, 16, 8]
optimizer:
  lr: 1.5e-3
head_lr: 3.0e-3
cosine_schedule: true
