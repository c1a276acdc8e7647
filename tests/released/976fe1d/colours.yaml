model: colours.onnx
normalisation: unit
activation: softmax
