"""A tuned kernel SVM's accuracy at a linear SVM's cost."""
