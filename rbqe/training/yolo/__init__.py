"""Training YOLO with Ultralytics."""

from rbqe.training.yolo.recipe import YoloRecipe

__all__ = ["YoloRecipe"]
