# @package model
size: 192
epochs: 12
