"""A way to have OpenTofu encrypt or decrypt a state as a root does, without touching that root's own."""

from tfstage.engine.launcher import Launcher
from tfstage.engine.request import Flags, anchored
from tfstage.engine.scratch import new_folder, private_file
from tfstage.errors import TfstageError
from tfstage.graph.syntax.encryption import encryption_module
from tfstage.run.roots.root import Root

_CONFIGURATION = (".tf", ".tf.json", ".tofu", ".tofu.json")


def encrypting_engine(root: Root) -> Launcher:
    """A launcher for a throwaway root module with a local state, and nothing but this root's encryption."""
    folder, module = new_folder(root.engine.scratch), encryption_module(root.folder)
    if root.topology.graph.encrypted and not any("encryption" in text for text in module.values()):
        raise TfstageError(
            "Cannot make an encrypted backup", "Move the `encryption` block to a file of its own."
        )
    for name, text in module.items():
        private_file(folder / name, text.encode())
    for path in root.folder.iterdir():  # variable files, and any file that holds a key
        if not (
            path.name.startswith((".terraform", "terraform.tfstate")) or path.name.endswith(_CONFIGURATION)
        ):
            (folder / path.name).symlink_to(path.resolve())
    engine = root.engine
    env = {name: value for name, value in engine.env.items() if name not in ("TF_DATA_DIR", "TF_WORKSPACE")}
    flags = Flags(variables=tuple(anchored(word, engine.folder) for word in engine.flags.variables))
    return Launcher(engine.binary, folder, env, flags, engine.scratch)
