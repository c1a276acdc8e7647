# What `referee=NAME` stands for where NAME has no file here: the model that was trained with model.name=NAME.
name: ???
_target_: rbqe.load_predictor
path: ${models_dir}/${.name}
backend: ${backend}
