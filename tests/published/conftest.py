import sys

from support import ROOT

# Transformers would take benches/runtime_kernels.py for the package `kernels`.
sys.path.remove(str(ROOT / "benches"))
