"""k-means, the space that it works in, and the Clustered SVM's blocks."""
