"""Models as functions from a frame to a prediction. A model's library is imported only when it is needed."""
