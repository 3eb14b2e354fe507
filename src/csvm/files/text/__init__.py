"""The text formats of LIBSVM and LIBLINEAR: models and range files."""
