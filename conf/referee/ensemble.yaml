# Several referees in one job, for ensemble_pairwise_dice. They are the primary's own model at other seeds.
name: ensemble
# How many members it has, the primary included.
size: 5
# Or the other members themselves, as a list of models or of folders of masks, such as nnU-Net's other folds.
paths: null
backend: ${backend}
