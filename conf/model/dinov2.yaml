defaults:
  - /augmentation/strong@_here_
  - _self_

_target_: rbqe.training.lightning.recipe.DenseRecipe
name: dinov2
seed_offset: 5000
weights: facebook/dinov2-small
size: 448
epochs: 30
batch_size: 8
progressive_resizing: false
negatives: null
# The shares of training frames that are shown without their object, and with it small and far.
polyp_free_share: 0.2
distant_share: 0.2
cpu_seconds_per_frame: 4.0
network:
  _target_: rbqe.predictors.architectures.dinov2.build
  _partial_: true
  tuned_blocks: 12
optimizer:
  _target_: torch.optim.AdamW
  _partial_: true
  lr: 3.0e-5
  weight_decay: 0.05
head_lr: 1.0e-3
cosine_schedule: true
gradient_clip: 1.0
