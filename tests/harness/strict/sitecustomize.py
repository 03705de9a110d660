"""Makes Python's deprecation warnings errors where Slipway's code causes them. PYTHONWARNINGS takes no pattern."""

import warnings

# cryptography's deprecations are UserWarnings.
for category in (DeprecationWarning, PendingDeprecationWarning, FutureWarning, UserWarning):
    warnings.filterwarnings("error", category=category, module=r"ansible_collections\.slipway\.")
