"""The Clustered SVM: scaled rows, overlapping clusters and one linear SVM."""
