# What train.yaml and evaluate.yaml share.
data_dir: ${oc.env:RBQE_DATA,data}
output_dir: outputs
seed: 1
models_dir: ${output_dir}/models/${profile.name}/seed-${seed}
sweep_id: ${now:%Y-%m-%d_%H-%M-%S_%f}

hydra:
  run:
    dir: ${output_dir}/${hydra.job.name}/${profile.name}/${now:%Y-%m-%d_%H-%M-%S}
  sweep:
    dir: ${output_dir}/${hydra.job.name}/${profile.name}/${now:%Y-%m-%d_%H-%M-%S}
    subdir: jobs/${hydra.job.num}
  help:
    app_name: rbqe ${hydra.job.name}
