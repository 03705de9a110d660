"""The installers whose inventories Slipway knows."""

from .kubeasz import KUBEASZ
from .kubespray import KUBESPRAY

TOOLS = (KUBESPRAY, KUBEASZ)
