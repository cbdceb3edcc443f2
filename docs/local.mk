dist_man_MANS += man/rankrun.1 man/rankctl.1 man/rankrun.yaml.5 \
	man/rendezvousd.8

dist_doc_DATA += \
	docs/admin.md \
	docs/architecture.md \
	docs/collectives.md \
	docs/containers.md \
	docs/debugging.md \
	docs/elastic.md \
	docs/failover.md \
	docs/failures.md \
	docs/first-step.svg \
	docs/frameworks.md \
	docs/health.md \
	docs/index.md \
	docs/install.md \
	docs/limits.md \
	docs/output.md \
	docs/performance.md \
	docs/pipeline.md \
	docs/preload.md \
	docs/scaling.svg \
	docs/probe.md \
	docs/run.svg \
	docs/security.md \
	docs/shards.md \
	docs/slurm.md \
	docs/stalls.md \
	docs/summary.md \
	docs/summary.png \
	docs/time-limits.md \
	docs/torchrun.md \
	docs/troubleshooting.md \
	docs/tutorial.md
