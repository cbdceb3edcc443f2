AC_PREREQ([2.69])
AC_INIT([rankrun], [0.1.0])
AC_CONFIG_SRCDIR([src/util/xalloc.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE

AM_PROG_AR
LT_INIT([disable-static])

PKG_CHECK_MODULES([EVENT], [libevent_core >= 2.1.8])
PKG_CHECK_MODULES([HTTP], [libevent_extra])
PKG_CHECK_MODULES([YAML], [yaml-0.1])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
PKG_CHECK_MODULES([NETTLE], [nettle >= 3.3])
AC_CHECK_HEADER([uthash.h], [], [AC_MSG_ERROR([uthash.h is required])])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test $have_check = yes])

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_WITH([static-file],
  [AS_HELP_STRING([--without-static-file],
    [build without LIBEXECDIR/rankrun/static/rankrun, for containers])])
AC_ARG_ENABLE([static-launcher],
  [AS_HELP_STRING([--enable-static-launcher],
    [link BINDIR/rankrun statically too])],
  [], [enable_static_launcher=no])
AM_CONDITIONAL([STATIC_LAUNCHER], [test $enable_static_launcher = yes])
AS_IF([test $enable_static_launcher = yes], [with_static_file=yes])

# RANKRUN_LINK_STATIC(description, libraries, program, variable to set to yes)
AC_DEFUN([RANKRUN_LINK_STATIC], [
  AC_MSG_CHECKING([for $1])
  saved_LIBS=$LIBS
  LIBS="-static $2 $LIBS"
  AC_LINK_IFELSE([$3], [$4=yes])
  LIBS=$saved_LIBS
  AC_MSG_RESULT([$$4])
])
have_static_file=no have_static_munge=no
AS_IF([test "$with_static_file" != no], [
  RANKRUN_LINK_STATIC([the static libraries],
    [$EVENT_LIBS $YAML_LIBS $JANSSON_LIBS $NETTLE_LIBS],
    [AC_LANG_PROGRAM([[#include <nss.h>
#if !defined __GLIBC__ || (__GLIBC__ == 2 && __GLIBC_MINOR__ < 34)
#error Before 2.34, glibc cannot look up hosts without its shared libraries.
#endif]])], [have_static_file])])
static_needs="static libraries of glibc 2.34 or later, libevent, libyaml, Jansson and Nettle"
AS_IF([test $have_static_file = yes], [
  AS_IF([test "$with_munge" != no],
    [RANKRUN_LINK_STATIC([libmunge.a], [-lmunge],
      [AC_LANG_PROGRAM([[#include <munge.h>]], [[return munge_encode(0, 0, 0, 0);]])],
      [have_static_munge])])
], [test "$with_static_file" = yes],
  [AC_MSG_ERROR([a static rankrun needs $static_needs])],
  [left_out="the static file"
   test "$with_static_file" = no || left_out="$left_out (needs $static_needs)"])
AM_CONDITIONAL([STATIC_FILE], [test $have_static_file = yes])

AS_IF([test $have_static_munge = yes], [
  AC_DEFINE([HAVE_STATIC_MUNGE], [1], [Define if libmunge.a is available.])
  AC_SUBST([STATIC_MUNGE_LIBS], [-lmunge])
], [test $have_static_file = yes && test "$with_munge" != no], [
  warn_of_static_munge=yes
  # BINDIR/rankrun is linked with $MUNGE_LIBS, which must then stay empty.
  AS_IF([test $enable_static_launcher = yes], [
    AS_IF([test "$with_munge" = yes],
      [AC_MSG_ERROR([--enable-static-launcher --with-munge needs libmunge.a])])
    with_munge=no])
])

# RANKRUN_OPTIONAL(name, NAME, header, library, function, purpose)
AC_DEFUN([RANKRUN_OPTIONAL], [
  AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [build without $6])])
  have_$1=no
  AS_IF([test "$with_$1" != no],
    [AC_CHECK_HEADER([$3], [AC_CHECK_LIB([$4], [$5], [have_$1=yes])])])
  AS_IF([test $have_$1 = yes], [
    AC_DEFINE([HAVE_$2], [1], [Define if lib$4 is available.])
    AC_SUBST([$2_LIBS], [-l$4])
  ], [test "$with_$1" = yes], [AC_MSG_ERROR([$3 or lib$4 was not found])],
  [left_out="$left_out${left_out:+; }$6"
   test "$with_$1" = no || left_out="$left_out (needs $3)"])
  AM_CONDITIONAL([HAVE_$2], [test $have_$1 = yes])
])
RANKRUN_OPTIONAL([slurm], [SLURM], [slurm/slurm.h], [slurm], [slurm_init],
  [the parts that call Slurm])
RANKRUN_OPTIONAL([munge], [MUNGE], [munge.h], [munge], [munge_encode],
  [MUNGE authentication])
RANKRUN_OPTIONAL([hwloc], [HWLOC], [hwloc.h], [hwloc], [hwloc_topology_init],
  [NUMA binding])

# Distributions keep pmix.h in a folder that only pkg-config knows.
AC_ARG_WITH([pmix],
  [AS_HELP_STRING([--without-pmix], [build without PMIx, which Open MPI needs])])
have_pmix=no
AS_IF([test "$with_pmix" != no],
  [PKG_CHECK_MODULES([PMIX], [pmix >= 4.2], [have_pmix=yes], [:])])
AS_IF([test $have_pmix = yes], [],
  [test "$with_pmix" = yes], [AC_MSG_ERROR([libpmix 4.2 or later was not found])],
  [left_out="$left_out${left_out:+; }PMIx for Open MPI"
   test "$with_pmix" = no || left_out="$left_out (needs libpmix 4.2 or later)"])
AM_CONDITIONAL([HAVE_PMIX], [test $have_pmix = yes])

AC_ARG_WITH([spank-dir],
  [AS_HELP_STRING([--with-spank-dir=DIR],
    [where to install the SPANK plugin @<:@LIBDIR/slurm@:>@])],
  [AS_CASE([$withval], [/*|'$'*], [],
    [AC_MSG_ERROR([--with-spank-dir needs an absolute path])])],
  [with_spank_dir='${libdir}/slurm'])
AC_SUBST([spankdir], [$with_spank_dir])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_IF([test -n "$left_out"], [AC_MSG_NOTICE([building without: $left_out])])
AS_IF([test "$warn_of_static_munge" = yes],
  [AC_MSG_WARN([libmunge.a was not found, so the static file has no MUNGE. Only a
token authenticates its runs on several nodes, and rankctl --job needs that token.])])
