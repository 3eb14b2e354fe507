"""What a model file may hold: each part's tag and field names, and the class behind it.

Tags and field names are the file format, and never change. The Python names beside them may.
"""

import sys
from importlib import import_module
from typing import Any, NamedTuple


class Part(NamedTuple):
    """A field whose attribute has another name is written `stored=attribute`."""

    path: str  # Of the class, within csvm. Its module is imported when the part is met.
    fields: str = ""
    added: str = ""  # Later fields. Each has a default, and is left out of the file at that value.

    def load(self) -> Any:
        module, _, name = self.path.rpartition(".")
        return getattr(import_module(f"csvm.{module}"), name)

    def attributes(self) -> dict[str, str]:
        """The attribute that holds each stored field, in the file's order."""
        names = (word.split("=") for word in f"{self.fields} {self.added}".split())
        # Pickle writes a string once only if every use of it is the same object.
        return {sys.intern(pair[0]): pair[-1] for pair in names}

    def is_added(self, field: str) -> bool:
        return any(word.partition("=")[0] == field for word in self.added.split())


PARTS = {
    "Additive": Part("features.maps.additive.Additive", "kernel columns step amplitudes dense"),
    "AffineScaling": Part("features.scaling.affine.AffineScaling", "columns offsets factors"),
    "Blend": Part("model.blend.Blend", "scaling members rare_weights order mean unit recurring"),
    "Centres": Part("features.clustering.kmeans.Centres", "centres coarse lists"),
    "Clusters": Part("features.clustering.clusters.Clusters", "space centres radii overlap"),
    "Columns": Part("features.columns.Columns", "used"),
    "ConformalIntervals": Part(
        "model.calibration.conformal.ConformalIntervals",
        "columns centre unit trees scales levels quantiles",
    ),
    "DenseRows": Part("rows.DenseRows", "values first"),
    "DenseScaling": Part(
        "features.scaling.dense.DenseScaling",
        "columns middles inverse_spans softness warped knots levels means gain",
    ),
    "DensityMarks": Part("model.calibration.coupling.DensityMarks", "marks"),
    "Encoding": Part("tables.encoding.Encoding", "fields label id separator positional"),
    "Field": Part("tables.encoding.Field", "name kind median marks_blanks levels convention"),
    "Fourier": Part(
        "features.maps.fourier.Fourier", "kernel columns additive components frequencies"
    ),
    "HashedFourier": Part(
        "features.maps.fourier.HashedFourier", "kernel columns additive components frequencies"
    ),
    "Hashing": Part("features.maps.hashing.Hashing", "bits"),
    "Kernel": Part("features.kernels.forms.Kernel", "name gamma degree coef0"),
    "KernelMachine": Part(
        "model.kernel.KernelMachine",
        "kernel vectors coefficients rho counts svm_type",
        added="double_precision",
    ),
    "LeafMachine": Part("model.leaves.LeafMachine", "trees values weights"),
    "LinearMachine": Part("model.linear.LinearMachine", "weights intercepts clusters local unit"),
    "LocalKernelMachine": Part(
        "model.local_kernel.LocalKernelMachine", "kernel columns space centres machines present"
    ),
    "Marks": Part("features.scaling.marks.Marks", "columns limits signs medians"),
    "MaternMachine": Part(
        "model.matern.MaternMachine", "space centres points starts members coefficients intercepts"
    ),
    "Member": Part("model.blend.Member", "name weight machines"),
    "MixedScaling": Part("features.scaling.mixed.MixedScaling", "columns marks dense rare trend"),
    "Model": Part(
        "model.model.Model",
        "task labels steps machine origin calibration laplace_scale",
        added="training_range encoding threshold intervals",
    ),
    "NoChoice": Part("model.machine.NoChoice"),
    "Nystroem": Part("features.maps.nystroem.Nystroem", "kernel columns landmarks"),
    "Origin": Part(
        "model.model.Origin", "mode options rows first_index last_index class_names feature_names"
    ),
    "PairwiseSigmoids": Part("model.calibration.coupling.PairwiseSigmoids", "slopes offsets"),
    "PaperBlocks": Part("features.clustering.paper.PaperBlocks", "centres lam"),
    "PowerSet": Part(
        "features.maps.powerset.PowerSet",
        "kernel row_entries columns child_starts features hashing",
    ),
    "Quadratic": Part("features.maps.quadratic.Quadratic", "kernel columns"),
    "Recurring": Part("model.recurring.Recurring", "fingerprints means shares"),
    "Sigmoids": Part("model.calibration.sigmoids.Sigmoids", "slopes offsets"),
    "Space": Part("features.clustering.space.Space", "projection offset"),
    "SparseRows": Part("rows.SparseRows", "starts indices values width"),
    "SparseScaling": Part(
        "features.scaling.sparse.SparseScaling",
        "columns offsets factors limit power normalise gain",
    ),
    "Stretch": Part("features.clustering.metric.Stretch", "space"),
    "TrainingRange": Part("model.training_range.TrainingRange", "columns lows highs"),
    "Trees": Part("features.trees.Trees", "roots columns thresholds children", "projection"),
    "Trend": Part("features.scaling.trend.Trend", "columns lows highs slopes"),
}


def tag_of(kind: type) -> str:
    path = f"{kind.__module__}.{kind.__name__}".removeprefix("csvm.")
    return {part.path: tag for tag, part in PARTS.items()}[path]
