# @package model
weights: null
size: 96
epochs: 5
cpu_seconds_per_frame: 0.01
network:
  depths: [1, 1, 1, 1]
  hidden_sizes: [16, 32, 40, 64]
  sr_ratios: [8, 4, 2, 1]
  decoder_hidden_size: 32
optimizer:
  lr: 3.0e-3
cosine_schedule: true
gradient_clip: 1.0
