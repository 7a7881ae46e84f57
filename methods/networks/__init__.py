"""Pretrained networks as features. PyTorch and ONNX Runtime are imported only to run one."""
