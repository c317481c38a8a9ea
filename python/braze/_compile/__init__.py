"""What the torch.compile backend does to FX graphs before the library gets them."""
