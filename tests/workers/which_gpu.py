"""Records, as its argument, the device file that CUDA would open for LOCAL_RANK."""

import glob
import os
import sys

from record import record

# CUDA numbers only the GPUs that the process may open.
gpus = [path for path in sorted(glob.glob("/dev/nvidia[0-9]")) if os.access(path, os.R_OK)]
os.environ["GPUS_THAT_OPEN"] = str(len(gpus))
if "CUDA_VISIBLE_DEVICES" in os.environ:
    gpus = [gpus[int(index)] for index in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]
sys.argv[1:] = [gpus[int(os.environ["LOCAL_RANK"])]]
record()
