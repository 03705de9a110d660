"""The layout that Kubespray 2.31 gives a cluster by default, made with the real kubeadm but without Kubespray."""
