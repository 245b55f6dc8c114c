"""The training of `conv-hot`'s network. All but `crops` and `recipe` need PyTorch."""
