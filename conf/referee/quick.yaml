name: quick
_target_: rbqe.load_predictor
path: ${models_dir}/quick
backend: ${backend}
