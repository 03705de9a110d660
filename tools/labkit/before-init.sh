# A host's first process: shields the machine's kernel settings, then becomes systemd.
set -eu

show_instead() {
    printf '%s\n' "$2" >"/run/lab/${1##*/}"
    mount --bind "/run/lab/${1##*/}" "$1"
}

mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys

mkdir /run/lab
# The kubelet does not start unless it can write these.
for setting in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
    kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
    show_instead "/proc/sys/$setting" "$(cat "/proc/sys/$setting")"
done
show_instead /proc/sys/kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
if [ -e /proc/swaps ]; then
    show_instead /proc/swaps "$(head -n 1 /proc/swaps)"
fi

ln -s null /dev/kmsg
mount --make-rshared /
exec /sbin/init
