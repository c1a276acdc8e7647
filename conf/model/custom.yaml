# Your own torch.nn.Module, from normalised RGB images (N, 3, H, W) to logits (N, 1, h, w). For example:
#   rbqe train model=custom model.name=tiny model.network._target_=tiny_net.TinyNet +model.network.width=32
defaults:
  - /augmentation/standard@_here_
  - _self_

_target_: rbqe.training.lightning.recipe.DenseRecipe
name: ???
# Derived from the name, so that no two variants are twins.
seed_offset: null
# A state dict of the whole network to start from.
weights: null
size: 384
epochs: 50
batch_size: 8
progressive_resizing: false
negatives: null
polyp_free_share: 0.0
# Further keys go to your class.
network:
  _target_: ???
  _partial_: true
optimizer:
  _target_: torch.optim.AdamW
  _partial_: true
  lr: 1.0e-3
cosine_schedule: true
gradient_clip: 1.0
