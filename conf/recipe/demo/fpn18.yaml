# @package model
weights: null
size: 64
epochs: 4
cpu_seconds_per_frame: 0.03
