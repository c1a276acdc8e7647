# The referee that `rbqe fit` trains: a small head on a frozen DINOv2. Its grader gives two baselines, the quality
# regressor learned_dice and the Mahalanobis distance unfamiliarity.
_target_: rbqe.training.quick.recipe.QuickRecipe
name: quick
seed_offset: null
weights: facebook/dinov2-small
size: 308
negatives: null
cpu_seconds_per_frame: 0.5
