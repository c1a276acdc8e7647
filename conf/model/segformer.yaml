defaults:
  - /augmentation/standard@_here_
  - _self_

_target_: rbqe.training.lightning.recipe.DenseRecipe
name: segformer
seed_offset: 3000
weights: nvidia/mit-b0
size: 512
epochs: 100
batch_size: 8
progressive_resizing: false
negatives: null
polyp_free_share: 0.0
cpu_seconds_per_frame: 1.7
network:
  _target_: rbqe.predictors.architectures.segformer.build
  _partial_: true
optimizer:
  _target_: torch.optim.AdamW
  _partial_: true
  lr: 6.0e-5
