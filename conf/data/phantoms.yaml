# Synthetic frames, which are generated on first use.
_target_: rbqe.data.datasets.selection.DataSelection
root: ${output_dir}/synthetic-data
train: synthetic-train
test: [synthetic-familiar, synthetic-shifted]
split_seed: 0
sample: null
phantoms: true
# As --classes, --ignore and --groups of `rbqe score`.
classes: null
ignore: null
groups: null
