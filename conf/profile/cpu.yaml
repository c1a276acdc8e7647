# @package _global_
profile:
  name: cpu
  medsam_weights: medsam_vit_b.pth
  notice: >-
    The cpu profile trains smaller inputs for fewer epochs than the paper, and YOLO and SegFormer from scratch.
    Without its ImageNet weights SegFormer cannot stand for the paper's, and a weaker primary is easier to catch.
