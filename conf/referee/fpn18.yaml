name: fpn18
_target_: rbqe.load_predictor
path: ${models_dir}/fpn18
backend: ${backend}
