defaults:
  - common
  - _self_
  - data: polyps
  - primary: yolo_primary
  - referee: segformer
  - logger: wandb
  - profile: paper
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# The true Dice below which a prediction is a failure.
threshold: 0.5
# In pixels, for boundary_agreement.
boundary_tolerance: 3
# The test-time augmentation baselines cost eight more passes of the primary.
tta: true
# The MC dropout baselines cost ten more passes, and need a primary that has dropout layers.
mc_dropout: false
# The signal that leads the report, or a list of signals, as by --signal of `rbqe analyze`.
signal: null
# Whether to train the models that are missing. With null, a terminal is asked.
train_missing: null
# The trained model that defines the `benchmark` subset.
benchmark_referee: segformer
backend: auto
cache_dir: ${output_dir}/cache
# Modules or .py files that declare signals of your own.
plugins: []
# How mask files are read, as by the options of the same names in `rbqe score`.
masks:
  soft: false
  stretch: false
  prefer: null
  min_score: 0.25

hydra:
  job:
    name: evaluate
