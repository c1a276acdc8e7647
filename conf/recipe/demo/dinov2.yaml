# @package model
weights: null
size: 96
epochs: 5
cpu_seconds_per_frame: 0.01
network:
  image_size: 96
  patch_size: 12
  hidden_size: 48
  num_hidden_layers: 3
  num_attention_heads: 2
optimizer:
  lr: 1.0e-3
head_lr: 3.0e-3
