"""A command prefix under which /dev pretends to have two GPUs."""

WITH_TWO_GPUS = ["unshare", "--mount", "sh", "-ec", """
    mount -t tmpfs -o mode=755 dev /dev
    for name in null nvidia0 nvidia1; do mknod -m 666 /dev/$name c 1 3; done
    mknod -m 666 /dev/urandom c 1 9
    [ ! -d /proc/driver/nvidia ] || mount -t tmpfs driver /proc/driver/nvidia
    exec "$@"
""", "sh"]
