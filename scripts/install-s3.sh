#!/bin/sh
# Install MinIO, the S3 server of the tests, unless it is on PATH. Usage: install-s3.sh FOLDER
set -eu
folder=$1

command -v minio >/dev/null && exit

for conda in micromamba mamba conda; do
    if command -v $conda >/dev/null; then
        echo "Installing minio-server from conda-forge into $folder, with $conda"
        exec $conda create --yes --quiet --prefix "$PWD/$folder" \
            --override-channels --channel conda-forge minio-server
    fi
done

echo "The tests of S3 need minio: install it, or micromamba, and run make again" >&2
exit 1
