"""What the text of a script suggests that it does. The words are in hosts.yaml."""

import re

from tfstage.catalog.data import load

_DEFAULT = ".kube/config"
_OPTIONS = r"(?: -\S+(?: [^-\s]\S*)?){0,5} "


def is_default_kubeconfig(path: str) -> bool:
    """Whether a path is the default kubeconfig of any home folder. "" stands for the default too."""
    return not path or path.endswith(_DEFAULT)


def writes_kubeconfig(script: str, path: str) -> bool:
    """Whether a script seems to write the kubeconfig at `path`.

    A script that names the file counts as writing it, unless its commands only use a kubeconfig.
    """
    folder, _, name = (path or _DEFAULT).rpartition("/")
    name = f"{folder.rpartition('/')[2]}/{name}" if name == "config" else name
    mention = rf"(?<![\w.-]){re.escape(name)}(?![\w.-])"
    fetches = _has("fetching", script) or makes_a_cluster(script)
    if not re.search(mention, script):
        return fetches and name == _DEFAULT and not re.search(r"--kubeconfig|--file\b|KUBECONFIG", script)
    copies = _has("copying", script) or re.search(rf">\s*\S*({mention}|KUBECONFIG)", script)
    return fetches or bool(copies) or not _has("using", script)


def makes_a_cluster(script: str) -> bool:
    return _has("creating", script)


def _has(kind: str, script: str) -> bool:
    """Whether a script has one of these commands, perhaps with options between its words."""
    words = " ".join(script.replace("\\\n", " ").split())
    return any(
        re.search(rf"(?<![\w-]){_OPTIONS.join(map(re.escape, command.split()))}(?![\w-])", words)
        for command in load("hosts")["commands"][kind]
    )
