"""Reads the HTTP port of rendezvousd."""

import urllib.request


def fetch(daemon, path, method="GET"):
    address = daemon.says(r"metrics on (\S+)")[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(f"http://{address}{path}", method=method)) as response:
        return response.read().decode()
