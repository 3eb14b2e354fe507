"""The commands. Importing this package sets up the process for them, before NumPy loads."""

import gc
import os
import signal

# Ctrl-C ends a command with no traceback. `running.run` adds the clean-up.
if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)

# csvm runs its own threads, and BLAS's would both compete with them and change the rounding.
for _library in ("OPENBLAS_NUM", "OMP_NUM", "MKL_NUM", "VECLIB_MAXIMUM"):
    os.environ[f"{_library}_THREADS"] = "1"
# Spares joblib the import of its process pools, which no command uses.
os.environ["JOBLIB_MULTIPROCESSING"] = "0"
# Start-up makes many objects and no garbage, and the work makes few objects.
gc.set_threshold(200_000)
