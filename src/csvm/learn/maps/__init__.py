"""A kernel by its explicit map: the mapped rows, a bias and one linear SVM."""
