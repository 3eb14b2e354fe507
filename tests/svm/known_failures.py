"""The cases of scikit-learn's own SVM tests that csvm.svm fails, each with its reason."""

KNOWN_FAILURES = {
    "test_tweak_params": (
        "It overwrites the private _dual_coef_ and expects other predictions. Ours come from the "
        "model that fit prepared."
    ),
    "test_svr_errors": (
        "It fits a callable kernel whose matrix does not match the labels, and expects predict to "
        "refuse. Here fit does."
    ),
    "test_svc_nonfinite_params": (
        "The overflow is refused with a ValueError too, but before solving and in other words."
    ),
    "test_negative_weights_svc_leave_just_one_label[mask-label-1-NuSVC]": (
        "The ValueError says that only one class has weight, as SVC's does, and does not blame nu."
    ),
    "test_negative_weights_svc_leave_just_one_label[mask-label-2-NuSVC]": "Likewise.",
    "test_linear_svm_convergence_warnings": (
        "max_iter counts LIBLINEAR's iterations. Our linear solvers take other steps and have "
        "their own limits, so they converge and do not warn."
    ),
}
