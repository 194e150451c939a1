#!/bin/sh
# Makes a manylinux wheel of the build in the current folder: `make wheel` runs this.
# Usage: wheel.sh PYTHON_SOURCE_FOLDER
# The tools of wheel-requirements.txt must come first on PATH.
set -eu

work=$(mktemp -d "$PWD/wheel.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM

# First the wheel that `pip install` builds, which leans on this system's libraries. It is built in
# a copy, since setuptools writes beside the source, and packs what an earlier build left there.
cp -R "$1" "$work/python"
chmod -R u+w "$work/python"
rm -rf "$work/python/build"
ONNXVIEW_BUILD=$PWD pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$work" "$work/python"
wheel unpack --dest "$work/unpacked" "$work"/*.whl >/dev/null
folder=$(echo "$work"/unpacked/*/onnxview_program)
program=$folder/onnxview

# auditwheel cannot see the libraries that are loaded on first use, and it renames those that it
# copies. So these are copied here, under the names by which the program asks for them, and
# auditwheel then adds what they need in turn. The loader says where each of them is.
linked=$(patchelf --print-needed "$program")
for name in $(strings "$program" | grep -xE 'lib[a-z0-9]+\.so\.[0-9]+' | grep -vxF "$linked"); do
    path=$(LD_PRELOAD=$name LD_TRACE_LOADED_OBJECTS=1 "$program" | awk -v name="$name" '$1 == name { print $3 }')
    if [ ! -f "$path" ]; then
        echo "make wheel needs $name, which is not installed" >&2
        exit 1
    fi
    install -m 755 "$path" "$folder/$name"
done
# shellcheck disable=SC2016 # the loader expands it
origin='$ORIGIN'
patchelf --force-rpath --set-rpath "$origin" "$program" "$folder"/lib*

# cuBLAS is never in the wheel. After LD_LIBRARY_PATH, the plug-in looks in NVIDIA's pip packages for
# CUDA 13 and for CUDA 12, then where a toolkit usually is, and then where the system's loader does.
if [ -f "$folder/onnxview-cuda.so" ]; then
    strip --strip-unneeded "$folder/onnxview-cuda.so"
    patchelf --set-rpath \
        "$origin/../nvidia/cu13/lib:$origin/../nvidia/cublas/lib:/usr/local/cuda/lib64:/opt/cuda/lib64" \
        "$folder/onnxview-cuda.so"
fi

wheel pack --dest-dir "$work/unpacked" "$folder/.." >/dev/null
if ! auditwheel repair --exclude 'libcublas*' --wheel-dir "$work/repaired" "$work"/unpacked/*.whl \
    >"$work/log" 2>&1; then
    cat "$work/log" >&2
    exit 1
fi
rm -f onnxview-*.whl
mv "$work"/repaired/*.whl .
ls "$PWD"/onnxview-*.whl
