#!/bin/sh
# Unpacks Debian's aarch64 libraries and their headers into a folder. Nothing is installed on this
# system, and it needs no root.
# Usage: sysroot.sh FOLDER
set -eu

PACKAGES="libc6-dev libprotobuf-c-dev libncurses-dev libreadline-dev libopenblas0-pthread libzip-dev
libjansson-dev libpng-dev libjpeg-dev libpcre2-dev libsndfile1-dev libexif-dev libwebp-dev
libtiff-dev libopenjp2-7-dev libcmocka-dev"

for tool in mmdebstrap aarch64-linux-gnu-gcc qemu-aarch64; do
    if ! command -v $tool >/dev/null; then
        echo "make check-arm needs $tool (Debian: mmdebstrap gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)" >&2
        exit 1
    fi
done

# The release must be that of the cross-compiler, for the two to have one C library.
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
unfinished=$1.part
rm -rf "$unfinished"
mkdir -p "$unfinished"
mmdebstrap --quiet --mode=chrootless --variant=extract --architectures=arm64 --include="$PACKAGES" \
    "$release" "$unfinished"

# Absolute links would lead out of the folder.
find "$unfinished" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$unfinished$(readlink "$link")" "$link"
done
# Installing the package would have made this one.
ln -s openblas-pthread/libopenblas.so.0 "$unfinished/usr/lib/aarch64-linux-gnu/"
mv "$unfinished" "$1"
