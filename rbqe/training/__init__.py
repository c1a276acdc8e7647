"""Lightning modules, the data module and YOLO training."""
