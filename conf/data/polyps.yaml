_target_: rbqe.data.datasets.selection.DataSelection
root: ${data_dir}
train: Kvasir-SEG
test: [CVC-ClinicDB, CVC-ColonDB, ETIS-LaribPolypDB, CVC-300]
# It is separate from `seed`, so that all models share one split.
split_seed: 0
# Evaluate on this many frames, drawn at random.
sample: null
# As --classes, --ignore and --groups of `rbqe score`.
classes: null
ignore: null
groups: null
