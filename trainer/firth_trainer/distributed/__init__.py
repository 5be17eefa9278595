"""Training on several processes or machines, through torch.distributed."""
