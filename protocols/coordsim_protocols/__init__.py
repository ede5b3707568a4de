"""The bundled protocols."""
