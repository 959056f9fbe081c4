"""Building ONNX graphs and bundles, on the workstation."""
