#!/bin/sh
# Stands in for each provider in a shadow's data folder, and starts the real one in the real root module.
# So all that a provider runs, reads or writes meets the user's own files, and never a link to them.
set -- "${TFSTAGE_REAL_DATA_DIR:-.terraform}${0#"$TF_DATA_DIR"}" "$@"
cd "$TFSTAGE_REAL_FOLDER" || exit
TF_DATA_DIR=$TFSTAGE_REAL_DATA_DIR
[ -n "$TF_DATA_DIR" ] || unset TF_DATA_DIR
unset OLDPWD TFSTAGE_REAL_DATA_DIR TFSTAGE_REAL_FOLDER TF_VAR_tfstage_pins
exec "$@"
