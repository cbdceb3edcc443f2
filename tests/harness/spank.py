"""A cluster whose plugin stack a test can change."""

from .cluster import Login
from .waiting import wait_until


class PluginLogin(Login):
    def __init__(self, box, cluster, plugin):
        super().__init__(box, cluster)
        self.plugin = plugin
        self.configure()

    def configure(self, arguments="", before=(), after=()):
        """Changes the plugin stack. Slurm reads the file anew for every command and step."""
        stack = [*before, f"{self.plugin} {arguments}", *after]
        (self.cluster.dir / "plugstack.conf").write_text(
            "".join(f"required {line}\n" for line in stack))

    @property
    def release(self):
        version = self.cluster.login.admin("srun --version").split()[1]
        return tuple(map(int, version.split(".")[:2]))

    def last_job(self):
        return self.cluster.login.admin(
            "squeue --noheader --states=all --format=%A | sort -n | tail -1")

    def assert_unharmed(self):
        """Every node is idle, and runs only what it booted with."""
        def states():
            return self.cluster.login.admin("sinfo --noheader --format='%D %t'")

        def processes(node):
            return set(self.cluster.host(node).admin("exec ps -eo comm=").split())

        wait_until(lambda: states() == "4 idle\n", "four idle nodes")
        for node in "node1", "node2", "node3", "node4":
            wait_until(
                lambda: processes(node) == {"bash", "sleep", "munged", "slurmd", "ps"},
                f"{node} to run nothing else")
