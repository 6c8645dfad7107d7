#!/usr/bin/env bash
# Rewrites the pinned lists from pyproject.toml with uv. Arguments go to `uv pip compile`: try --upgrade.
set -euo pipefail
cd "$(dirname "$0")"
compile=(uv pip compile --quiet --python-version 3.11 --no-header --no-annotate)
"${compile[@]}" --universal --all-extras ../pyproject.toml --output-file constraints.txt "$@"
for target in cpu cuda; do
  engine=$([ $target = cpu ] && echo onnxruntime || echo 'onnxruntime-gpu[cuda,cudnn]')
  printf '%s\n' "$engine" filelock h5py lazy-loader msgspec numpy pillow platformdirs rich typer xxhash |
    "${compile[@]}" --python-platform x86_64-manylinux_2_36 --constraint <(sed 's/ ;.*//' constraints.txt) - >"runtime-$target.txt"
done
