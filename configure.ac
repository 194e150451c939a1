AC_PREREQ([2.69])
AC_INIT([onnxview], [0.1.0])
AC_CONFIG_SRCDIR([src/main.c])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects serial-tests tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
dnl Only for the CUDA plug-in and its simulator; a machine without one still builds the rest.
AC_ARG_VAR([CXX], [C++ compiler, for nvcc and the tests' CUDA simulator])
AC_CHECK_PROGS([CXX], [g++ clang++ c++])
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

AC_C_BIGENDIAN([AC_MSG_ERROR([onnxview needs a little-endian processor])], [:])

PKG_CHECK_MODULES([PROTOBUF_C], [libprotobuf-c >= 1.3])
PKG_CHECK_MODULES([NCURSES], [ncursesw])
PKG_CHECK_MODULES([READLINE], [readline >= 7])
PKG_CHECK_MODULES([ZIP], [libzip])
PKG_CHECK_MODULES([PNG], [libpng])
PKG_CHECK_MODULES([JPEG], [libjpeg])
PKG_CHECK_MODULES([PCRE2], [libpcre2-8 >= 10.30])
PKG_CHECK_MODULES([JANSSON], [jansson])
PKG_CHECK_MODULES([EXIF], [libexif])
dnl Only the headers of these are used at build time: each is loaded on first use.
PKG_CHECK_MODULES([SNDFILE], [sndfile >= 1.0.28])
PKG_CHECK_MODULES([CODECS], [libwebp libtiff-4 libopenjp2])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_CHECK_PROGS([PROTOC_C], [protoc-c protoc])
AS_IF([test -z "$PROTOC_C"], [AC_MSG_ERROR([protoc-c is needed (Debian: protobuf-c-compiler)])])
AC_ARG_VAR([PYTHON], [Python 3.10 or later, for the tests])
AC_CHECK_PROGS([PYTHON], [python3], [python3])

dnl The build needs nothing of OpenBLAS, whose headers and openblas.pc differ between distributions.
AC_CHECK_LIB([:libopenblas.so.0], [cblas_dgemm], [:],
  [AC_MSG_WARN([some matrix products will fail until OpenBLAS is installed (Debian: libopenblas0)])])

AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([exp], [m])
AC_SEARCH_LIBS([_ZGVbN4v_expf], [mvec],
  [AC_DEFINE([HAVE_LIBMVEC], [1], [glibc has vector exp, log, sin, cos and pow.])])
AC_CHECK_FUNC([_ZGVbN4v_tanhf],
  [AC_DEFINE([HAVE_LIBMVEC_TANH], [1], [glibc has vector tanh, erf, expm1 and log1p.])])

dnl ONNXVIEW_TRY_FLAG(VARIABLE, FLAG): adds the flag where the compiler takes it.
AC_DEFUN([ONNXVIEW_TRY_FLAG], [
  AC_MSG_CHECKING([whether $CC takes $2])
  saved_cflags=$CFLAGS
  CFLAGS="$CFLAGS -Werror $2"
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [$1="$$1 $2"; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
  CFLAGS=$saved_cflags
])

dnl These let loops vectorise at -O2, and none of them changes a result. -ffast-math would.
ONNXVIEW_TRY_FLAG([MATH_CFLAGS], [-ftree-vectorize])
ONNXVIEW_TRY_FLAG([MATH_CFLAGS], [-fvect-cost-model=dynamic])
ONNXVIEW_TRY_FLAG([MATH_CFLAGS], [-fno-math-errno])
ONNXVIEW_TRY_FLAG([MATH_CFLAGS], [-fno-trapping-math])
ONNXVIEW_TRY_FLAG([MATH_CFLAGS], [-ffp-contract=off])
dnl For the few loops whose sums may be reordered, as their pragma says. It needs no library.
ONNXVIEW_TRY_FLAG([MATH_CFLAGS], [-fopenmp-simd])
dnl clang's way to libmvec; gcc's is in engine/kernels/vector_math.h.
AS_IF([test "$ac_cv_search__ZGVbN4v_expf" != no], [ONNXVIEW_TRY_FLAG([MATH_CFLAGS], [-fveclib=libmvec])])
AC_SUBST([MATH_CFLAGS])

WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla"
dnl Labels and messages are cut short on purpose.
ONNXVIEW_TRY_FLAG([WARNING_CFLAGS], [-Wno-format-truncation])
dnl A loop that may be vectorised need not be.
ONNXVIEW_TRY_FLAG([WARNING_CFLAGS], [-Wno-error=pass-failed -Wno-pass-failed])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_MSG_CHECKING([whether functions can be cloned for AVX2 and AVX-512])
AC_LINK_IFELSE([AC_LANG_PROGRAM([[
__attribute__((target_clones("avx512f", "avx2", "default"))) static int one(void) { return 1; }
]], [[return one();]])],
  [AC_DEFINE([HAVE_TARGET_CLONES], [1], [The compiler has the target_clones attribute.])
   AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])])

dnl They came with gcc 11, binutils 2.36 and clang 12.
AC_MSG_CHECKING([whether $CC builds code for AVX-VNNI and AMX])
AC_LINK_IFELSE([AC_LANG_PROGRAM([[
__attribute__((target("avx2,fma,avxvnni"))) void use_both(void)
{
    __asm__ volatile("%{vex%} vpdpbusd %%ymm0, %%ymm1, %%ymm2; tilerelease" ::);
}
]], [[use_both();]])],
  [AC_DEFINE([HAVE_AVX_VNNI_AND_AMX], [1], [The compiler and the assembler know AVX-VNNI and AMX.])
   AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])])

AC_ARG_WITH([cuda],
  [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
    [build the GPU plug-in with the CUDA Toolkit (12 or 13) in DIR @<:@default: if one is found@:>@])],
  [], [with_cuda=check])
AC_ARG_VAR([CUDA_ARCHS], [GPU code to build beside PTX, as "sm_80 sm_90" or "none" (default: Turing to Blackwell)])
AS_CASE([$with_cuda],
  [no], [NVCC=],
  [yes|check], [AC_PATH_PROG([NVCC], [nvcc], [],
    [${CUDA_HOME:+$CUDA_HOME/bin:}${CUDA_PATH:+$CUDA_PATH/bin:}$PATH:/usr/local/cuda/bin:/opt/cuda/bin])],
  [AC_PATH_PROG([NVCC], [nvcc], [], [$with_cuda/bin])])
cuda_problem="nvcc was not found"
AS_IF([test -n "$NVCC"], [
  AC_MSG_CHECKING([whether $NVCC builds a library with cuBLAS])
  cuda_root=`dirname "$NVCC"`/..
  test -f "$cuda_root/include/cublas_v2.h" || cuda_root=`readlink -f "$NVCC" | sed 's,/bin/nvcc$,,'`
  cuda_root=`cd "$cuda_root" && pwd`
  for dir in "$cuda_root"/targets/*/include "$cuda_root/include"; do
    test -f "$dir/cublas_v2.h" && test "$dir" != /usr/include && CUDA_INCLUDES="-isystem $dir"
  done
  for dir in "$cuda_root"/targets/*/lib "$cuda_root/lib" "$cuda_root/lib64"; do
    test -f "$dir/libcublas.so" && CUDA_LIBS="-L$dir -Xlinker -rpath -Xlinker $dir"
  done
  cuda_major=`"$NVCC" --version | sed -n 's/.*release \(@<:@0-9@:>@*\).*/\1/p'`
  echo '#include <cublas_v2.h>' >conftest.cu
  AS_IF([test "$cuda_major" != 12 && test "$cuda_major" != 13],
    [cuda_problem="it is of CUDA $cuda_major, and 12 or 13 is needed"],
    [test -z "$CXX"], [cuda_problem="there is no C++ compiler"],
    ["$NVCC" -shared -o conftest.so conftest.cu $CUDA_LIBS -lcublas >&AS_MESSAGE_LOG_FD 2>&1],
    [cuda_problem=], [cuda_problem="it fails; see config.log"])
  rm -f conftest.cu conftest.so
  AC_MSG_RESULT([${cuda_problem:-yes}])
  dnl A GPU also runs the code for a lower minor version, and compiles the PTX where there is none.
  AS_IF([test -z "$CUDA_ARCHS"], [CUDA_ARCHS=`"$NVCC" --list-gpu-code |
    grep -x -e sm_75 -e sm_80 -e sm_90 -e sm_100 -e sm_120 | tr '\n' ' '`])
])
AS_IF([test -n "$cuda_problem" && test "$with_cuda" != no && test "$with_cuda" != check],
  [AC_MSG_ERROR([--with-cuda cannot be met: $cuda_problem])])
AS_IF([test -n "$cuda_problem" && test -n "$NVCC"],
  [AC_MSG_WARN([building without the GPU plug-in, although there is $NVCC: $cuda_problem])])
AM_CONDITIONAL([HAVE_CUDA], [test -z "$cuda_problem"])
AC_SUBST([CUDA_INCLUDES])
AC_SUBST([CUDA_LIBS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
