#!/bin/sh
free=$(df -Pm /var/lib | awk 'NR == 2 {print $4}')
[ "$free" -ge 2048 ] || { echo "/var/lib has only $free MiB free" >&2; exit 1; }
