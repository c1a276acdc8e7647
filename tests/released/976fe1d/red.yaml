model: red.onnx
normalisation: unit
activation: sigmoid
