"""An exact kernel: LIBSVM's problems, defaults and answers."""
