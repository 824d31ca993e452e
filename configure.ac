AC_INIT([pxtop], [0.1.0])
AC_CONFIG_SRCDIR([src/main.c])
AC_CONFIG_AUX_DIR([.aux])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_CANONICAL_HOST

AS_CASE([$host_cpu],
	[x86_64], [BPF_ARCH=x86],
	[aarch64], [BPF_ARCH=arm64],
	[AC_MSG_ERROR([pxtop needs x86-64 or arm64, not $host_cpu])])
AC_SUBST([BPF_ARCH])

dnl clang does not look in the multiarch directory, where <asm/types.h> is, when it targets BPF.
AC_SUBST([MULTIARCH], [$($CC -print-multiarch 2>/dev/null)])

dnl Everything that is missing is reported at once, with its Debian package.
missing=
missing_packages=
AC_DEFUN([PX_MISSING], [
	missing="$missing
  $1 (package $2)"
	missing_packages="$missing_packages $2"])

dnl PX_LIBRARY(variable, header, library, function, package)
AC_DEFUN([PX_LIBRARY], [
	found=no
	AC_CHECK_HEADER([$2], [AC_CHECK_LIB([$3], [$4], [found=yes])])
	AS_IF([test $found = yes], [DEPENDENCY_LIBS="$DEPENDENCY_LIBS -l$3"], [PX_MISSING([$1], [$5])])])

AC_ARG_VAR([CLANG], [the compiler of BPF programs])
AC_CHECK_PROGS([CLANG], [clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14])
AS_IF([echo 'int x;' | $CLANG -target bpf -x c -c -o /dev/null - 2>/dev/null], [],
	[PX_MISSING([clang with the BPF target], [clang])])

AC_ARG_VAR([BPFTOOL], [the generator of BPF skeletons])
dnl On Ubuntu, the one on the PATH only runs that of the running kernel, which is often not there.
dnl Any kernel's will do.
tool_path=$PATH:/usr/sbin:/sbin
for directory in /usr/lib/linux-tools/*; do
	tool_path=$tool_path:$directory
done
AC_PATH_PROGS_FEATURE_CHECK([BPFTOOL], [bpftool],
	[$ac_path_BPFTOOL version >/dev/null 2>&1 &&
		ac_cv_path_BPFTOOL=$ac_path_BPFTOOL ac_path_BPFTOOL_found=:],
	[:], [$tool_path])
BPFTOOL=$ac_cv_path_BPFTOOL
AS_IF([test -n "$BPFTOOL" && $BPFTOOL version >/dev/null 2>&1], [],
	[PX_MISSING([bpftool], [bpftool])])

PX_LIBRARY([libbpf 1.0 or later], [bpf/libbpf.h], [bpf], [libbpf_bpf_prog_type_str], [libbpf-dev])
PX_LIBRARY([libdw], [elfutils/libdw.h], [dw], [dwarf_getcfi_elf], [libdw-dev])
PX_LIBRARY([libelf], [gelf.h], [elf], [elf_begin], [libelf-dev])
PX_LIBRARY([liblzma], [lzma.h], [lzma], [lzma_code], [liblzma-dev])
PX_LIBRARY([libtraceevent], [traceevent/event-parse.h], [traceevent], [tep_parse_format],
	[libtraceevent-dev])
PX_LIBRARY([libzstd], [zstd.h], [zstd], [ZSTD_decompressStream], [libzstd-dev])
PX_LIBRARY([zlib], [zlib.h], [z], [deflate], [zlib1g-dev])
AS_IF([test "$BPF_ARCH" = x86],
	[PX_LIBRARY([Zydis 4], [Zydis/Zydis.h], [Zydis], [ZydisDecoderDecodeFull], [libzydis-dev])])
dnl Fedora keeps this header in no directory of its own.
demangle_header=demangle.h
AC_CHECK_HEADERS([libiberty/demangle.h], [demangle_header=libiberty/demangle.h])
PX_LIBRARY([libiberty], [$demangle_header], [iberty], [rust_demangle_callback], [libiberty-dev])
AC_SEARCH_LIBS([dlopen], [dl])
PX_LIBRARY([ncursesw], [curses.h], [ncursesw], [wadd_wch], [libncurses-dev])
AC_SEARCH_LIBS([tigetstr], [tinfow tinfo ncursesw])
AC_SUBST([DEPENDENCY_LIBS])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([these are missing:$missing
Run ./bootstrap build, or: apt-get install$missing_packages])])

dnl Only the tests need these, so `make check` is what fails without them.
missing=
AC_CHECK_LIB([cmocka], [_cmocka_run_group_tests], [:], [PX_MISSING([cmocka], [libcmocka-dev])])
AC_ARG_VAR([PYTHON], [a Python 3 that has pytest and flaky])
AC_PATH_PROGS_FEATURE_CHECK([PYTHON], [python3],
	[$ac_path_PYTHON -c 'import pytest, flaky' 2>/dev/null &&
		ac_cv_path_PYTHON=$ac_path_PYTHON ac_path_PYTHON_found=:],
	[PX_MISSING([pytest with flaky], [python3-pytest python3-flaky])], [/usr/bin:$PATH])
AC_SUBST([PYTHON], [${ac_cv_path_PYTHON:-python3}])
AS_IF([test -n "$missing"], [AC_MSG_WARN([make check will need:$missing])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
	[SANITIZERS='-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer'])
AC_SUBST([SANITIZERS])

AC_ARG_ENABLE([kernel-tests],
	[AS_HELP_STRING([--disable-kernel-tests], [leave the live and guest tests out of make check])])
AM_CONDITIONAL([KERNEL_TESTS], [test "$enable_kernel_tests" != no])

AC_CONFIG_HEADERS([config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
