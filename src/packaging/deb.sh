#!/bin/sh
# Builds a Debian package from the tarball, in the current folder: `make deb` runs this.
# Usage: deb.sh TARBALL VERSION [CONFIGURE_ARGUMENT...]
set -eu

tarball=$1
version=$2
shift 2
if ! command -v dpkg-shlibdeps >/dev/null; then
    echo "make deb needs dpkg-deb and dpkg-shlibdeps (Debian: dpkg-dev)" >&2
    exit 1
fi
architecture=$(dpkg --print-architecture)
package=$PWD/onnxview_${version}_$architecture.deb
maintainer="${DEBFULLNAME:-onnxview maintainers} <${DEBEMAIL:-onnxview@example.org}>"

umask 022
work=$(mktemp -d "$PWD/deb.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
tar -xzf "$tarball" -C "$work" --strip-components=1
cd "$work"

# It is built anew, since the program holds the path of its plug-ins. The last argument wins.
./configure --quiet "$@" --prefix=/usr --exec-prefix=/usr --bindir=/usr/bin --libdir=/usr/lib \
    --datarootdir=/usr/share --datadir=/usr/share --mandir=/usr/share/man \
    --docdir=/usr/share/doc/onnxview
root=$work/debian/onnxview
"${MAKE:-make}" -s install-strip DESTDIR="$root"
find "$root" -name '*.so' -exec chmod 644 {} + -exec strip --strip-unneeded {} +
gzip -9n "$root"/usr/share/man/man1/*

# Only the program is asked for its libraries: it runs without the CUDA plug-in and all that this
# needs. OpenBLAS and the codecs are loaded on first use, so they do not show there.
mkdir "$root/DEBIAN"
: >debian/control
libraries=$(dpkg-shlibdeps -O "$root/usr/bin/onnxview")

cd "$root"
find usr -type f -exec md5sum {} + >DEBIAN/md5sums
cat >DEBIAN/control <<END
Package: onnxview
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $(du -sk usr | cut -f1)
Depends: ${libraries#shlibs:Depends=}, libopenblas0, libsndfile1, libwebp7, libtiff6 | libtiff5, libopenjp2-7
Suggests: bash-completion
Section: devel
Priority: optional
Description: debugger for ONNX models
 It steps a model node by node on its own executor, shows any tensor and
 each operator's time, and names the node at fault. It runs in a terminal.
END
dpkg-deb --root-owner-group --build . "$package"
