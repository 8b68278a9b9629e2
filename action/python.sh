# Usage: bash python.sh LIBRARIES PYTHON SCRIPT [ARGUMENT...]
#
# Runs a script with the action's Python, which may find its own library only through LD_LIBRARY_PATH. The
# loader reads that variable once, at the start. So the user's value is put back before the script runs, and
# the engine and every other program get it unchanged.
users=${LD_LIBRARY_PATH+"=$LD_LIBRARY_PATH"}
LD_LIBRARY_PATH=$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} exec "$2" -I -c '
import os, runpy, sys

_, users, *sys.argv = sys.argv
if users:
    os.environ["LD_LIBRARY_PATH"] = users[1:]
else:
    del os.environ["LD_LIBRARY_PATH"]
runpy.run_path(sys.argv[0], run_name="__main__")
' "$users" "${@:3}"
