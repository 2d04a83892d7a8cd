"""The formats that hold a volume with its geometry. Each has `accepts`, `read` and `encode`."""
