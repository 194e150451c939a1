#!/bin/sh
# Builds for aarch64 against FOLDER/sysroot, and writes FOLDER/onnxview, which runs that under qemu.
# Usage: build.sh SOURCE FOLDER
set -eu

source=$1
folder=$(cd "$2" && pwd)
sysroot=$folder/sysroot

mkdir -p "$folder/build"
cd "$folder/build"
[ -f Makefile ] || "$source/configure" --quiet --host=aarch64-linux-gnu --without-cuda --enable-werror \
    CC="aarch64-linux-gnu-gcc --sysroot=$sysroot" \
    PKG_CONFIG="env PKG_CONFIG_SYSROOT_DIR=$sysroot pkg-config" \
    PKG_CONFIG_LIBDIR="$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$sysroot/usr/share/pkgconfig"
"${MAKE:-make}" -s

# The processor is that of Graviton 2. It has what a Jetson has, and no SVE, which is slow to emulate.
cat >"$folder/onnxview" <<END
#!/bin/sh
exec qemu-aarch64 -cpu neoverse-n1 -L "$sysroot" "$folder/build/onnxview" "\$@"
END
chmod +x "$folder/onnxview"
