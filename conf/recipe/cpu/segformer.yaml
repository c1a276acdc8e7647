# @package model
# From scratch, a transformer needs many passes over the data, so each pass is made cheap. The encoder is B0's.
weights: null
size: 128
epochs: 60
cpu_seconds_per_frame: 0.04
network:
  # The usual 256 channels take half of a training step.
  decoder_hidden_size: 64
  # It underfits in the time that it has, so nothing is dropped out.
  classifier_dropout_prob: 0.0
  drop_path_rate: 0.0
  initialisation: pytorch
optimizer:
  lr: 6.0e-4
head_lr: 3.0e-3
cosine_schedule: true
gradient_clip: 1.0
