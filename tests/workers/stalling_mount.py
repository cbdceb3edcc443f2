"""stalling_mount.py FOLDER: mounts an empty FUSE file system, and prints a line.

It answers until its stdin gets a line, as a file server does until it hangs. When its stdin
closes, it exits, and all calls fail.
"""

import ctypes
import errno
import os
import select
import struct
import sys

INIT, LOOKUP = 26, 1
PROTOCOL = 7, 12

device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
assert ctypes.CDLL(None).mount(b"stalling", sys.argv[1].encode(), b"fuse", 0, options.encode()) == 0
print(flush=True)
while sys.stdin not in select.select([device, sys.stdin], [], [])[0]:
    _, operation, unique = struct.unpack_from("IIQ", os.read(device, 1 << 20))
    body = struct.pack("IIIIII", *PROTOCOL, 0, 0, 0, 4096) if operation == INIT else b""
    error = 0 if body else errno.ENOENT if operation == LOOKUP else errno.ENOSYS
    os.write(device, struct.pack("IiQ", 16 + len(body), -error, unique) + body)
sys.stdin.read()
