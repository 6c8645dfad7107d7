#!/usr/bin/env bash
# Builds a target with buildah, which needs no engine, and runs it as a user that the image does not know.
#   docker/check.sh runtime-cpu    rolls a kept model out, and holds the image under 500 MB
#   docker/check.sh full-cpu       runs the main job at a small size, then stops a training and resumes it
# Needs root, buildah and mmdebstrap. The base is made from Debian's packages, so no image is pulled.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${1:-runtime-cpu}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
buildah=(buildah --root "$work/storage" --runroot "$work/state" --storage-driver vfs)

mmdebstrap --quiet --variant=apt --include=ca-certificates,python3,python3-venv bookworm "$work/base.tar"
scratch=$("${buildah[@]}" from scratch)
"${buildah[@]}" add --quiet "$scratch" "$work/base.tar" /
"${buildah[@]}" config --env PATH=/usr/sbin:/usr/bin:/sbin:/bin "$scratch"
"${buildah[@]}" commit --quiet --rm "$scratch" localhost/base

# pip inside the build trusts what the host trusts, and sees the host's folder of wheels if it has one.
certificates=/etc/ssl/certs/ca-certificates.crt
printf '[global]\ncert = %s\n' "$certificates" >"$work/pip.conf"
options=(--volume "$certificates:$certificates:ro" --volume "$work/pip.conf:/etc/pip.conf:ro")
if [ -d "${PIP_FIND_LINKS:-}" ]; then
  options+=(--volume "$PIP_FIND_LINKS:$PIP_FIND_LINKS:ro" --build-arg "PIP_FIND_LINKS=$PIP_FIND_LINKS")
fi
"${buildah[@]}" build --isolation chroot --pull-never "${options[@]}" --build-arg BASE=localhost/base \
  --target "$target" --tag "localhost/$target" --file docker/Dockerfile . >"$work/build.log" 2>&1 ||
  { cat "$work/build.log"; exit 1; }

container=$("${buildah[@]}" from --pull-never "localhost/$target")
megabytes=$(du -sm "$("${buildah[@]}" mount "$container")" | cut -f1)
install -d -o 4321 -g 4321 "$work/results"
inside() {
  "${buildah[@]}" run --isolation chroot --user 4321:4321 --volume "$work/results:/results" "$container" -- "$@"
}

case $target in
  runtime-*)
    cp -r tests/faults/kept/format-1/. "$work/results"
    inside surrogate rollout model.onnx --from dataset --steps 5 --out result.npy --device cpu
    result=result.npy
    [ "$target" != runtime-cpu ] || [ "$megabytes" -lt 500 ]
    ;;
  full-*)
    inside surrogate run cdd --train 4 --valid 2 --test 2 --ood 1 --steps 8 --device cpu --out job
    train=(surrogate train job/dataset --model me-unet --steps 16 --device cpu --out stopped)
    inside sh -c '"$@" & until grep -qs validated stopped/run.json; do sleep 0.2; done; kill $!; ! wait $!' - "${train[@]}"
    inside "${train[@]}" 2>&1 | grep 'Going on from step'
    result=job/model.onnx
    ;;
esac
[ "$(stat -c %u "$work/results/$result")" = 4321 ]
echo "$target works: $megabytes MB"
