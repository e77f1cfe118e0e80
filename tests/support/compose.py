"""Runs the commands of deploy/compose.yaml as plain processes."""

import json
import os
import re

from tests.support.processes import BIN, ROOT, succeed

LOGIN = "operator:a-test-password"
SETTINGS = {"ODSCREEN_LOGIN": LOGIN, "POSTGRES_PASSWORD": "another", "ODSCREEN_PHOTOS": "/srv/photos"}


def composed(**settings):
    """The file as Docker Compose itself validates and resolves it."""
    command = "docker-compose", "--file", ROOT / "deploy/compose.yaml", "config", "--format", "json"
    return json.loads(succeed(*command, env=SETTINGS | settings))


class Services:
    """The services' commands and settings, with their volumes below `folder` and their hosts at `address`."""

    def __init__(self, folder, address, **settings):
        self._services = composed(**settings)["services"]
        self._folder, self._address = folder, address
        image = dict(re.findall(r"\b([A-Z_]{5,})=(\S+)", (ROOT / "deploy/Dockerfile").read_text()))
        self._image = image | {"PATH": f"{BIN}:{os.environ['PATH']}", "PREFECT_HOME": str(folder / "home")}
        for volume in ("tls", "data", "home/odscreen"):
            (folder / volume).mkdir(parents=True)

    def command(self, name):
        return list(map(self._here, self._services[name]["command"]))

    def health_check(self, name):
        return list(map(self._here, self._services[name]["healthcheck"]["test"][1:]))

    def env(self, name):
        return self._image | {
            key: self._here(value) for key, value in self._services[name].get("environment", {}).items()
        }

    def _here(self, text):
        text = re.sub(r"(?<=[/@])(prefect|scheduler|postgres)(?=:\d)", self._address, text)
        return re.sub(r"(?<![\w/])/(photos|data|tls|home)\b", rf"{self._folder}/\1", text)
