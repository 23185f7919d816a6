"""Whatever is chosen from the data. Each module hands back plain settings."""
