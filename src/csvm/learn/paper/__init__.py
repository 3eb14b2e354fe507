"""--paper: Gu & Han's Clustered SVM with Rumale::SVM's defaults."""
