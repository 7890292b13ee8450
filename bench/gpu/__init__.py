"""Times networks on a GPU beside PyTorch. `make gpu-bundle` packs it for a machine that has one."""
