"""Records itself once it has connected to MASTER_ADDR:MASTER_PORT."""

import os
import socket

from record import record

master = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
socket.create_connection(master, timeout=20).close()
record()
