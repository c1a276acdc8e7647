# @package model
weights: null
size: 96
epochs: 4
optimizer:
  lr: 3.0e-3
head_lr: 3.0e-3
