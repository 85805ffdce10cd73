AC_INIT([Croft], [0.2.0], [], [croft])
AC_CONFIG_SRCDIR([src/common/error.h])
AC_CONFIG_HEADERS([config.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-pax dist-xz no-dist-gzip -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
: "${AR_FLAGS=cr}"
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED
AC_PROG_LN_S

AM_GNU_GETTEXT([external])
AM_GNU_GETTEXT_REQUIRE_VERSION([0.21])
AM_GNU_GETTEXT_VERSION([0.21])
AC_DEFINE([GETTEXT_PACKAGE], ["croft"], [The gettext domain])

PKG_CHECK_MODULES([GLIB], [gio-unix-2.0 >= 2.74])
PKG_CHECK_MODULES([SOUP], [libsoup-3.0 >= 3.2])
PKG_CHECK_MODULES([SYSTEMD], [libsystemd >= 252])
PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.40])
PKG_CHECK_MODULES([LIBVIRT], [libvirt >= 9.0 libvirt-qemu])
PKG_CHECK_MODULES([XML], [libxml-2.0])
PKG_CHECK_MODULES([ARCHIVE], [libarchive >= 3.6])
PKG_CHECK_MODULES([EXT2FS], [ext2fs com_err])
PKG_CHECK_MODULES([NETTLE], [nettle >= 3.8])
PKG_CHECK_MODULES([CRYPTO], [libcrypto >= 3.0])
PKG_CHECK_MODULES([SMARTCOLS], [smartcols])
PKG_CHECK_MODULES([MNL], [libmnl >= 1.0.4])
PKG_CHECK_MODULES([NFTNL], [libnftnl >= 1.2])
PKG_CHECK_MODULES([LDNS], [ldns >= 1.8])
PKG_CHECK_MODULES([CHECK], [check >= 0.15])
dnl It has no pkg-config file.
AC_CHECK_LIB([http_parser], [http_parser_set_max_header_size],
             [AC_SUBST([HTTP_PARSER_LIBS], [-lhttp_parser])],
             [AC_MSG_ERROR([http-parser 2.9 is missing: install libhttp-parser-dev])])

AC_DEFUN([CROFT_NEED_PROG], [
  AC_PATH_PROG([$1], [$2])
  AS_IF([test -z "$$1"], [AC_MSG_ERROR([$2 is missing: install $3])])
])
CROFT_NEED_PROG([GDBUS_CODEGEN], [gdbus-codegen], [libglib2.0-dev])
CROFT_NEED_PROG([RST2MAN], [rst2man], [python3-docutils])
CROFT_NEED_PROG([PYTHON], [python3], [python3])
AS_IF(["$PYTHON" -c 'import yaml' 2>/dev/null], [],
      [AC_MSG_ERROR([Python's yaml module is missing: install python3-yaml])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARN_CFLAGS="-std=gnu11 -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes"
WARN_CFLAGS="$WARN_CFLAGS -Wvla -Wno-unused-parameter -Wno-missing-field-initializers"
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
AC_SUBST([WARN_CFLAGS])

dnl Apart from CFLAGS, because the static agent and the preloaded library cannot carry a sanitizer.
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
      [SANITIZE_FLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZE_FLAGS])

AC_CONFIG_FILES([Makefile po/Makefile.in])
AC_OUTPUT
