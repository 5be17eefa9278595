"""The device-independent parts of training: base trainers, the training loop, tables and sampling."""
