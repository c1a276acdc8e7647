# A feature pyramid on ResNet-18. It is the cheapest pretrained network here, and it has dropout.
defaults:
  - smp
  - /augmentation/strong@_here_
  - _self_

name: fpn18
weights: timm/resnet18.a1_in1k
polyp_free_share: 0.1
distant_share: 0.15
cpu_seconds_per_frame: 0.8
network:
  arch: FPN
  encoder_name: tu-resnet18
  decoder_pyramid_channels: 64
  decoder_segmentation_channels: 64
  decoder_dropout: 0.2
optimizer:
  lr: 1.0e-3
head_lr: 3.0e-3
