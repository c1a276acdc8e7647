# @package model
size: 308
epochs: 10
cpu_seconds_per_frame: 0.75
network:
  tuned_blocks: 6
optimizer:
  lr: 1.0e-4
