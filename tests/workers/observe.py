"""Notes all that a launcher decides about a worker, and prints a few lines."""

import json
import os
import sys

rank = os.environ["RANK"]
error_file = os.environ["TORCHELASTIC_ERROR_FILE"]
observed = {
    "argv": [os.path.basename(sys.argv[0]), *sys.argv[1:]],
    "name": __name__,
    "python": os.path.realpath(sys.executable),
    "unbuffered": sys.stdout.write_through,
    "folder": os.getcwd(),
    "error_folder_exists": os.path.isdir(os.path.dirname(error_file)),
    "error_file_exists": os.path.exists(error_file),
    "env": dict(os.environ),
}
with open(f"observed.{rank}.json", "w") as file:
    json.dump(observed, file)
os.write(1, f"worker {rank} out: apple\nworker {rank} out: pear, plum\n".encode())
os.write(2, f"worker {rank} err: lemon\nworker {rank} err: lime\n".encode())
