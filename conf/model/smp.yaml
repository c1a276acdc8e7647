# Any architecture and encoder of segmentation-models-pytorch. For example:
#   rbqe train model=smp model.network.arch=FPN model.network.encoder_name=tu-resnet18 model.weights=timm/resnet18.a1_in1k
defaults:
  - /augmentation/standard@_here_
  - _self_

_target_: rbqe.training.lightning.recipe.DenseRecipe
name: ${.network.arch}_${.network.encoder_name}
# Derived from the name, so that no two variants are twins.
seed_offset: null
# smp's own ImageNet weights. A tu- encoder takes timm's instead, and null starts from scratch.
weights: smp-hub/${.network.encoder_name}.imagenet
size: 384
epochs: 50
batch_size: 8
progressive_resizing: false
negatives: null
polyp_free_share: 0.0
# Further keys go to smp.create_model.
network:
  _target_: rbqe.predictors.architectures.smp.build
  _partial_: true
  arch: Unet
  encoder_name: resnet34
optimizer:
  _target_: torch.optim.AdamW
  _partial_: true
  lr: 3.0e-4
head_lr: 1.0e-3
cosine_schedule: true
gradient_clip: 1.0
