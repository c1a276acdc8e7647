_target_: rbqe.training.yolo.YoloRecipe
name: yolo
# Added to `seed`, so that no two models are twins.
seed_offset: 2000
weights: yolov8n-seg.pt
size: 640
epochs: 100
batch_size: 16
progressive_resizing: false
# A folder of your own frames that hold no object.
negatives: null
cpu_seconds_per_frame: 1.2
# Ultralytics' own settings.
settings:
  # Its default, auto, ignores lr0 and is never plain SGD.
  optimizer: SGD
  lr0: 0.01
