#!/usr/bin/env bash
# The GPU tests and benchmark in one command:  benchmarks/gpu.sh [RUN]
# Without a run, it trains one on cdd first. Needs `pip install -e '.[cuda,test]'` and a CUDA build of torch.
set -euo pipefail
root=$(dirname "$0")/..

surrogate doctor
# The tests skip where there is no GPU, which must not pass for success.
python -c 'import sys; from surrogate_runtime.engine.cuda_check import cuda_obstacle; sys.exit(cuda_obstacle())'
# First what is most in doubt: whether cuDNN takes the padding convolution's dilations of 256 and 512.
python -m pytest "$root/tests/faults/test_large_padding.py" -m gpu
python -m pytest "$root/tests" -m gpu --ignore "$root/tests/faults/test_large_padding.py"
python -m pytest "$root/tests/export/test_graphs.py"

run=${1:-surrogate-work/gpu/run}
[ $# -gt 0 ] || surrogate run cdd --out surrogate-work/gpu --minutes 1 --device cuda
python "$root/benchmarks/rollout_speed.py" "$run" --device cuda --batches 1 16 256 --grids 64 256
