"""--liblinear: LIBLINEAR's problems and defaults (Fan et al., 2008)."""
