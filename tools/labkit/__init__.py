"""The lab behind `tools/lab`: Linux hosts with systemd and sshd on one machine. See docs/lab.md."""
