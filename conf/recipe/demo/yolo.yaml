# @package model
defaults:
  - /recipe/cpu/yolo@_here_
  - _self_

size: 96
width: 0.125
epochs: 12
cpu_seconds_per_frame: 0.01
settings:
  lr0: 0.008
  scale: 0.3
  hsv_s: 0.2
  hsv_v: 0.2
