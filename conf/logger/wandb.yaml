_target_: rbqe.experiment.tracking.Tracking
# One of auto, online, offline and disabled. auto follows `wandb offline` and WANDB_MODE, and is offline without a login.
mode: auto
# null takes the project from your W&B settings, and is rbqe where they name none.
project: null
entity: null
# Send the names of images, groups and your own data sets.
share_names: false
# Send the gallery of cases, which shows frames.
share_images: false
