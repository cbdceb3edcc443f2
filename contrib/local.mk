EXTRA_DIST += \
	contrib/build.sh \
	contrib/run-example.sh \
	contrib/setup.sh \
	contrib/examples/entrypoint.sh \
	contrib/examples/job.sbatch \
	contrib/examples/job.yaml \
	contrib/examples/resumable.py \
	contrib/examples/train.py \
	contrib/examples/two_phase.py
