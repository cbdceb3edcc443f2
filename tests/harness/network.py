"""Several hosts on one bridge, each with its own addresses and /etc/hosts."""

import subprocess

from .isolation import ADMIN_PATH, LOOPBACK_HOSTS, NSSWITCH, admin, as_user

BRIDGE = "switch"


class Host:
    def __init__(self, name, address, folder):
        self.name, self.address = name, address
        self._folder = folder
        self._holder = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"PATH": ADMIN_PATH})
        self._holder.stdout.readline()
        self._enter = ["nsenter", f"--target={self._holder.pid}", "-n", "-u", "-m"]
        admin("ip", "link", "add", self.name, "master", BRIDGE, "up", "type", "veth",
              "peer", "name", "eth0", "netns", self._holder.pid)
        network = f"{address}/64 nodad" if ":" in address else f"{address}/24"
        self.admin(f"hostname {name}; ip link set lo up; ip link set eth0 up;"
                   f"ip address add {network} dev eth0; mount -t sysfs sysfs /sys")

    def command_prefix(self, folder, uid):
        return [*self._enter, "env", "-C", str(folder), *as_user(uid)]

    def admin(self, script):
        return admin(*self._enter, "sh", "-ec", script)

    def start_admin(self, script):
        """Returns once the script has printed a line. Its stdin is a pipe."""
        process = subprocess.Popen([*self._enter, "sh", "-ec", script], env={"PATH": ADMIN_PATH},
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        process.stdout.readline()
        return process

    def set_etc(self, name, text):
        path = self._folder / f"{self.name}-{name}"
        path.write_text(text)
        self.admin(f"mount --bind {path} /etc/{name}")

    def set_hosts(self, text):
        self.set_etc("hosts", LOOPBACK_HOSTS + text)

    def ask_dns_at_loopback(self):
        """Sends look-ups to this host's own port 53, with a timeout of minutes."""
        self.set_etc("nsswitch.conf", NSSWITCH.replace("hosts: files", "hosts: files dns"))
        self.set_etc("resolv.conf",
                     "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")

    def unplug(self):
        admin("ip", "link", "set", self.name, "down")

    def plug_in(self):
        admin("ip", "link", "set", self.name, "up")

    def move_to(self, switch):
        admin("ip", "link", "set", self.name, "master", switch)

    def move_back(self):
        self.move_to(BRIDGE)

    def close(self):
        self._holder.communicate()


class Network:
    def __init__(self, folder):
        self._folder = folder
        self._hosts = []
        self.add_switch(BRIDGE)

    def add_switch(self, name):
        """Hosts that move to another switch reach only each other, and their links stay up."""
        admin("ip", "link", "add", name, "up", "type", "bridge")
        return name

    def hosts(self, count, subnet="10.78.0."):
        """Makes node1 to nodeN, which know each other's names."""
        for number in range(1, count + 1):
            self._hosts.append(Host(f"node{number}", f"{subnet}{number}", self._folder))
        for host in self._hosts:
            host.set_hosts("".join(f"{h.address} {h.name}\n" for h in self._hosts))
        return list(self._hosts)

    def close(self):
        for host in self._hosts:
            host.close()
