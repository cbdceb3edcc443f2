AC_PREREQ([2.69])
AC_INIT([rankrun], [0.2.0])
AC_CONFIG_SRCDIR([src/util/xalloc.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

# RANKRUN_LACKS(what, Debian's package, RHEL's package) notes a missing part,
# and RANKRUN_STOP_IF_LACKING names all of them in one message.
AC_DEFUN([RANKRUN_LACKS], [
  lacking="$lacking${lacking:+, }$1"
  debian_packages="$debian_packages $2"
  rhel_packages="$rhel_packages $3"
])
AC_DEFUN([RANKRUN_STOP_IF_LACKING], [
  AS_IF([test -n "$lacking"], [AC_MSG_ERROR([rankrun cannot be built without $lacking.
  On Debian or Ubuntu: apt-get install$debian_packages
  On RHEL, with EPEL and CRB or PowerTools: dnf install$rhel_packages
Without root, install the rankrun wheel, which needs no build.])])
])
lacking= debian_packages= rhel_packages=

AC_CHECK_PROGS([found_compiler], [gcc cc clang])
AS_IF([test -z "$CC$found_compiler"], [RANKRUN_LACKS([a C compiler], [gcc libc6-dev], [gcc])])
AC_CHECK_PROGS([found_make], [make gmake])
AS_IF([test -z "$MAKE$found_make"], [RANKRUN_LACKS([make], [make], [make])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"],
  [RANKRUN_LACKS([pkg-config], [pkg-config], [pkgconf-pkg-config])])
RANKRUN_STOP_IF_LACKING

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE

AM_PROG_AR
LT_INIT([disable-static])

have_libevent=yes
PKG_CHECK_MODULES([EVENT], [libevent_core >= 2.1.8], [], [have_libevent=no])
PKG_CHECK_MODULES([HTTP], [libevent_extra], [], [have_libevent=no])
AS_IF([test $have_libevent = no],
  [RANKRUN_LACKS([libevent 2.1.8 or later], [libevent-dev], [libevent-devel])])
PKG_CHECK_MODULES([YAML], [yaml-0.1], [],
  [RANKRUN_LACKS([libyaml], [libyaml-dev], [libyaml-devel])])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11], [],
  [RANKRUN_LACKS([Jansson 2.11 or later], [libjansson-dev], [jansson-devel])])
PKG_CHECK_MODULES([NETTLE], [nettle >= 3.3], [],
  [RANKRUN_LACKS([Nettle 3.3 or later], [nettle-dev], [nettle-devel])])
AC_CHECK_HEADER([uthash.h], [],
  [RANKRUN_LACKS([uthash], [uthash-dev], [uthash-devel])])
RANKRUN_STOP_IF_LACKING

PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test $have_check = yes])

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_WITH([static-file],
  [AS_HELP_STRING([--without-static-file],
    [build without LIBEXECDIR/rankrun/static/rankrun, for containers])])
AC_ARG_ENABLE([static-launcher],
  [AS_HELP_STRING([--enable-static-launcher@<:@=auto@:>@],
    [link rankrun, rankctl and rendezvousd statically too; with auto, only if
     the static libraries are there and MUNGE is not lost by it])],
  [], [enable_static_launcher=no])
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

# RANKRUN_OPTIONAL(name, NAME, header, library, function, purpose, packages)
AC_DEFUN([RANKRUN_OPTIONAL], [
  AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [build without $6])])
  have_$1=no
  AS_IF([test "$with_$1" != no],
    [AC_CHECK_HEADER([$3], [AC_CHECK_LIB([$4], [$5], [have_$1=yes])])])
  AS_IF([test $have_$1 = yes], [
    AC_DEFINE([HAVE_$2], [1], [Define if lib$4 is available.])
    AC_SUBST([$2_LIBS], [-l$4])
  ], [test "$with_$1" = yes], [AC_MSG_ERROR([$3 or lib$4 was not found; install $7])],
  [left_out="$left_out${left_out:+; }$6"
   test "$with_$1" = no || left_out="$left_out (needs $7)"])
  AM_CONDITIONAL([HAVE_$2], [test $have_$1 = yes])
])
RANKRUN_OPTIONAL([slurm], [SLURM], [slurm/slurm.h], [slurm], [slurm_init],
  [the SPANK plugin and rankrun-slurm],
  [libslurm-dev on Debian, slurm-devel on RHEL])
RANKRUN_OPTIONAL([munge], [MUNGE], [munge.h], [munge], [munge_encode],
  [MUNGE authentication], [libmunge-dev on Debian, munge-devel on RHEL])
RANKRUN_OPTIONAL([hwloc], [HWLOC], [hwloc.h], [hwloc], [hwloc_topology_init],
  [hwloc for NUMA binding], [libhwloc-dev on Debian, hwloc-devel on RHEL])

AS_IF([test $enable_static_launcher = auto && test $have_static_file = yes &&
       test $have_static_munge = $have_munge], [enable_static_launcher=yes])
AM_CONDITIONAL([STATIC_LAUNCHER], [test $enable_static_launcher = yes])

# Distributions keep pmix.h in a folder that only pkg-config knows.
AC_ARG_WITH([pmix],
  [AS_HELP_STRING([--without-pmix], [build without PMIx, which Open MPI needs])])
have_pmix=no
pmix_needs="libpmix 4.2 or later: libpmix-dev on Debian, pmix-devel on RHEL"
AS_IF([test "$with_pmix" != no],
  [PKG_CHECK_MODULES([PMIX], [pmix >= 4.2], [have_pmix=yes], [:])])
AS_IF([test $have_pmix = yes], [],
  [test "$with_pmix" = yes], [AC_MSG_ERROR([--with-pmix needs $pmix_needs])],
  [left_out="$left_out${left_out:+; }PMIx for Open MPI"
   test "$with_pmix" = no || left_out="$left_out (needs $pmix_needs)"])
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
