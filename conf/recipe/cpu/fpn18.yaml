# @package model
size: 128
epochs: 10
cpu_seconds_per_frame: 0.085
