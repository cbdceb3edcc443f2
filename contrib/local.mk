EXTRA_DIST += \
	contrib/apt.sh \
	contrib/build.sh \
	contrib/pristine-source.sh \
	contrib/run-example.sh \
	contrib/setup.sh \
	contrib/terminal_picture.py

jobexamplesdir = $(docdir)/examples/jobs
dist_jobexamples_SCRIPTS = contrib/examples/entrypoint.sh
dist_jobexamples_DATA = \
	contrib/examples/job.sbatch \
	contrib/examples/job.yaml \
	contrib/examples/ray_cluster.py \
	contrib/examples/ray_driver.py \
	contrib/examples/requeue.sbatch \
	contrib/examples/resumable.py \
	contrib/examples/train.py \
	contrib/examples/tutorial.py \
	contrib/examples/two_phase.py
