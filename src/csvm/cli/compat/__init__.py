"""What the commands do only to stand in for LIBSVM's and LIBLINEAR's."""
