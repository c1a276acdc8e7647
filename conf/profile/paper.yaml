# @package _global_
profile:
  name: paper
  medsam_weights: medsam_vit_b.pth
  notice: null
