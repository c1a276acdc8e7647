# One Slurm job for each Hydra job. Add hydra.launcher.partition=NAME where your cluster needs it,
# and hydra.launcher.gpus_per_node=0 where it has no GPUs.
defaults:
  - submitit_slurm

timeout_min: 480
gpus_per_node: 1
cpus_per_task: 8
mem_gb: 32
# A job that runs out of time is queued again, and resumes.
max_num_timeout: 3
