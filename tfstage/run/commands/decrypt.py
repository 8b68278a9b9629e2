"""`tfstage decrypt`. OpenTofu's `state push` reads only plaintext, so it cannot restore an encrypted file."""

from collections.abc import Mapping

from tfstage.engine.client import output_of
from tfstage.engine.process import watch_signals
from tfstage.engine.scratch import private_file, run_folder
from tfstage.errors import TfstageError
from tfstage.run.options import Options
from tfstage.run.roots.encryption import encrypting_engine
from tfstage.run.roots.open import open_roots
from tfstage.run.run import Run
from tfstage.run.session import Session


def decrypt(options: Options, environ: Mapping[str, str], file: str) -> bytes:
    try:
        content = (options.folder / file).read_bytes()
    except OSError as error:
        raise TfstageError(f"Cannot read {file}", f"{error.strerror}. Check the path.") from None
    watch_signals()
    with run_folder() as scratch:
        run = Run(Session(options, environ, scratch))
        open_roots(run)
        if len(run.selected) != 1:
            raise TfstageError("Several roots could have encrypted it", "Name one with --root.")
        engine = encrypting_engine(run.selected[0])
        private_file(engine.folder / "terraform.tfstate", content)
        if state := output_of(engine.start("state pull", *engine.flags.variables)).strip():
            return state
    raise TfstageError(f"{file} holds no state", "Name a file in .tfstage/backups, or errored.tfstate.")
