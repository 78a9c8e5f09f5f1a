"""The TOML schema and the presets."""
