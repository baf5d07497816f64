"""A model's parameters and a command's options: how they are declared, checked and layered."""
