# @package model
size: 96
epochs: 5
optimizer:
  lr: 5.0e-3
