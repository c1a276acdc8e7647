defaults:
  - /augmentation/standard@_here_
  - _self_

_target_: rbqe.training.lightning.recipe.DenseRecipe
name: unetpp
seed_offset: 4000
weights: smp-hub/resnet34.imagenet
size: 512
epochs: 100
batch_size: 8
progressive_resizing: false
negatives: null
polyp_free_share: 0.0
cpu_seconds_per_frame: 8.0
network:
  _target_: rbqe.predictors.architectures.unetpp.build
  _partial_: true
  encoder_name: resnet34
optimizer:
  _target_: torch.optim.Adam
  _partial_: true
  lr: 1.0e-4
