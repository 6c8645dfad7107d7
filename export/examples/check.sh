#!/usr/bin/env bash
# Builds the C++ and Fortran examples, and compares their frames with the engine's on one, two and three axes.
# Needs cmake, C++ and Fortran compilers, and the project's test environment. onnxruntime comes from
# ONNXRUNTIME_ROOT if that is set, and otherwise from conda-forge through micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [ -z "${ONNXRUNTIME_ROOT:-}" ]; then
  ONNXRUNTIME_ROOT=$work/onnxruntime
  micromamba create --yes --quiet --prefix "$ONNXRUNTIME_ROOT" --channel conda-forge 'onnxruntime-cpp=*=*cpu*'
fi
cmake -S tests/export -B "$work/build" -DCMAKE_PREFIX_PATH="$ONNXRUNTIME_ROOT" --log-level=WARNING
cmake --build "$work/build" --parallel 2
SURROGATE_EXAMPLES=$work/build python -m pytest -q tests/export/test_downstream.py
