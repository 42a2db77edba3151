#!/bin/sh
# This file marks a folder of cushim's shims. It is also ccache's compiler check: for the compiler
# in $1, it prints what the user's own check would hash, and for a shim what steers the repairs.
cushim_python='' cushim_home=''
tool=$1 passed=''
# Under --adapt or --narrow, a compiler that is named by its path is run through its shim too.
case ${CUSHIM_WRAPPED-} in *" ${1##*/} "*) wrapped=1 ;; *) wrapped='' ;; esac
if [ -e "${1%/*}/.cushim" ] || [ "$wrapped" ]; then
    # Behind the shim there may be ccache again, under the compiler's name.
    while [ -e "${1%/*}/.cushim" ]; do
        tool=$(CUSHIM_PARENTS=$passed CUSHIM_WHICH=1 "$1") || break
        real=$(readlink -f -- "$tool")
        case ${real##*/} in ccache|sccache|distcc|icecc) passed=$passed:$tool ;; *) break ;; esac
    done
    printf '%s\n' "$tool"
    real=$(readlink -f -- "$tool")
    case $tool:${real##*/} in
        # cushim gives their compiles nothing but the toolkit's headers.
        ?*:gcc*|?*:*-gcc*|?*:*-g++*|?*:g++*|?*:*gfortran*)
            [ ! -e "${1%/*}/../.cushim-toolkit" ] || cat "${1%/*}/../.cushim-toolkit" ;;
        *) "$cushim_python" -ISc 'import sys
sys.path.append(sys.argv[1])
try: import cushim
except ImportError: import site; site.main()
from cushim.planner.cache_key import main
main()' "$cushim_home" || exit ;;
    esac
fi
case ${CUSHIM_CCACHE_CHECK:-mtime} in
    none|string:*) printf '%s\n' "$CUSHIM_CCACHE_CHECK" ;;
    mtime) [ -z "$tool" ] || stat -Lc '%s %y' -- "$tool" ;;
    content) [ -z "$tool" ] || cksum <"$tool" ;;
    *)  # As in ccache: commands apart by semicolons, and words by spaces.
        set -f
        IFS=';'
        for command in $CUSHIM_CCACHE_CHECK; do
            IFS=' '
            set --
            for word in $command; do
                [ "$word" != %compiler% ] || word=$tool
                set -- "$@" "$word"
            done
            "$@" || exit
        done ;;
esac
