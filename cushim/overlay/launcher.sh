#!/bin/sh
# cushim's launcher: find the real tool, ask the planner if there may be work, and exec.
# Every variable has a prefix, because assigning to an exported name would reach the compiler.
# When cushim makes a shim, it fills in the next line.
cushim_python='' cushim_home='' cushim_recorded='' cushim_pinned='' cushim_origin=''
cushim_name=${0##*/}
cushim_dirs=${PATH-}:

# 1. Find the real tool: the first of this name that comes after this shim on PATH. Shim folders
# leave the PATH that it inherits, and a tool that already runs above us is passed over, so no other
# wrapper can lead back here.
cushim_real='' cushim_before='' cushim_on_path='' cushim_kept='' cushim_how=path
IFS=:
set -f
for cushim_dir in $cushim_dirs; do
    cushim_tool=${cushim_dir:-.}/$cushim_name
    if [ -x "$cushim_tool" ]; then
        # shellcheck disable=SC3013
        if [ "$cushim_tool" -ef "$0" ]; then
            [ "$cushim_on_path" ] || cushim_before=$cushim_real cushim_real='' cushim_on_path=1
            [ ! -e "${cushim_dir:-.}/.cushim" ] || continue
        elif [ -e "${cushim_dir:-.}/.cushim" ]; then
            continue
        elif [ -z "$cushim_real" ] && [ -f "$cushim_tool" ]; then
            case :${CUSHIM_PARENTS-}: in *:"$cushim_tool":*) ;; *) cushim_real=$cushim_tool ;; esac
        fi
    fi
    # A build that keeps only PATH has lost the settings of its run. `.carried` holds them.
    # shellcheck disable=SC1091
    case $cushim_dir in
        /*/.carried/*)
            [ "${CUSHIM_SHIMS-}" ] || [ ! -r "$cushim_dir/settings" ] || . "$cushim_dir/settings" ;;
        /*/host-bin) [ ! -e "$cushim_dir/.cushim" ] || continue ;; # A shim folder with no nvcc.
    esac
    cushim_kept=$cushim_kept$cushim_dir:
done
set +f
[ "$cushim_kept" = "$cushim_dirs" ] || PATH=${cushim_kept%:}
cushim_real=${cushim_real:-$cushim_before}
# The tool that was recorded in this shim wins if it is pinned, or if PATH has nothing to say.
if [ "$cushim_pinned" ] || [ -z "$cushim_on_path" ] || [ -z "$cushim_real" ]; then
    case :${CUSHIM_PARENTS-}: in
        *:"$cushim_recorded":*) ;;
        *) [ ! -x "$cushim_recorded" ] || cushim_real=$cushim_recorded cushim_how=$cushim_origin ;;
    esac
fi
# The build ran a compiler by its path, and paths.c has led that call here.
if [ "${CUSHIM_REAL-}" ]; then
    cushim_real=$CUSHIM_REAL cushim_how=config
    unset CUSHIM_REAL
fi
if [ "${CUSHIM_WHICH-}" ]; then
    printf '%s\n' "$cushim_real"
    exit
fi

# 2. Is there a reason to start the planner? The patterns mirror the tables in cuda/markers.py.
cushim_reason='' cushim_no_link='' cushim_previous=''
# An include folder that may lack something: CCCL, a wheel's headers, or all of CUDA's.
cushim_headers() {
    if [ -e "$1/cuda_runtime.h" ]; then
        [ "${CUSHIM_SHIMS-}" ] || [ "${VIRTUAL_ENV-}" ] || [ ! -e "$1/cuda" ] || [ ! -e "$1/crt" ]
    else
        case $1 in
            /include|/*cuda*|/*CUDA*) [ ! -e "$1" ] || [ -e "$1/../bin/nvcc.profile" ] ;;
            */include|*/include/) [ -e "$1/../bin/nvcc.profile" ] ;;
            *) false ;;
        esac
    fi && cushim_reason=gpu
}
for cushim_word do
    case $cushim_word in
        [!@-]*.o) [ "$cushim_previous" = -o ] || cushim_reason='link' ;; # First: there may be many.
        -c|-E|-S|-M|-MM|-fsyntax-only) case $cushim_previous in
            --*=*) cushim_no_link=1 ;;
            # Here it is the value of the option before it.
            -[ABDIJLTUelouxz]|-M[FJQT]|-[X-]*|-i*|-mllvm|-target|-arch|-rpath|-dump*) ;;
            *) cushim_no_link=1 ;;
        esac ;;
        @*|*.cu|*.cui|*.cuf|*.CUF|cuda|cu|*=cuda|*=cu|-xcu*|*nvptx*|*nvidia_gpu*|*/tmpxft_*|\
        --offload*|--cuda*|--config*|-Mcuda*|-cuda*|-gpu*|-ta|-ta=*|-acc*|-mp=*|-stdpar*)
            cushim_reason=gpu; break ;;
        -I?*) cushim_headers "${cushim_word#-I}" && break ;;
        -isystem?*) cushim_headers "${cushim_word#-isystem}" && break ;;
        -l*|-Wl,*) cushim_reason='link' ;;
        -*|*.c|*.cc|*.cpp|*.cxx) ;;
        *) case $cushim_previous in
            -o) ;;
            -I|-isystem) cushim_headers "$cushim_word" && break ;;
            *) cushim_reason='link' ;;
        esac ;;
    esac
    cushim_previous=$cushim_word
done
if [ "$cushim_no_link" ] && [ "$cushim_reason" = link ]; then
    cushim_reason=''
fi
cushim_keeps_shims=''
case $cushim_name in
    nvcc*)
        cushim_reason=gpu
        # CMake takes the host linker of CUDA targets from the PATH that `nvcc -v` prints.
        case :$*: in *:-v:*) cushim_keeps_shims=1 ;; esac ;;
    cmake) # It is no compiler, and those that it runs must still meet the shims.
        cushim_keeps_shims=1
        case ${1-} in
            -[EP]|--install|--open|--find-package|--version|--help*|--list-presets*)
                cushim_reason='' ;;
            *) cushim_reason=gpu ;;
        esac ;;
esac
if [ "$cushim_keeps_shims" ] && [ "$cushim_kept" != "$cushim_dirs" ]; then
    PATH=${cushim_dirs%:}
fi

cushim_is_on() { case $1 in 0|[Ff][Aa][Ll][Ss][Ee]|[Nn][Oo]|[Oo][Ff][Ff]) false ;; esac; }
if [ "$cushim_name" != cmake ]; then
    if [ "${CUSHIM_JOURNAL_ALL-}" ] || cushim_is_on "${CUSHIM_TRACE:-0}"; then
        cushim_reason=trace
    fi
    # A call made by a wrapped compiler belongs to that outer call.
    [ -z "${CUSHIM_PARENTS-}" ] || cushim_reason=nested
    # One made by an nvcc that passed the shims by is all that we see of that nvcc. It is repaired
    # only under `cushim run`.
    [ -z "${_NVVM_BRANCH_-}" ] || [ "${CUSHIM_SHIMS-}" ] || cushim_reason=nested
    export CUSHIM_PARENTS="${CUSHIM_PARENTS:+$CUSHIM_PARENTS:}$cushim_real"
fi
[ -z "${CUSHIM_DISABLE-}" ] || ! cushim_is_on "$CUSHIM_DISABLE" || cushim_reason=nested

cushim_retries=''
if [ "$cushim_reason" = nested ]; then
    cushim_reason=''
elif [ "${CUSHIM_RETRY-}" ] || cushim_is_on "${CUSHIM_ADAPT:-0}"; then
    cushim_retries=1
fi
[ "$cushim_reason" ] || [ "$cushim_retries" ] || [ -z "$cushim_real" ] || exec "$cushim_real" "$@"

# 3. Ask the planner. It is a child, so that its failure, its signals and its locale stay its own.
cushim_start_python() {
    cushim_status=0
    # If the package has moved, Python's own path may lead to it.
    cushim_reply=$(exec "$cushim_try" -ISc 'import sys
if sys.version_info < (3, 9): sys.exit(126)
sys.path.append(sys.argv[1])
try: from cushim.entry import main
except ImportError: import site; site.main(); from cushim.entry import main
main(*sys.argv[2:])' "$cushim_home" "$cushim_name" "$cushim_real" "$cushim_how" "$cushim_reason" \
        "$@" </dev/null) || cushim_status=$?
}
cushim_ask() {
    if [ -z "$cushim_home" ]; then
        cushim_home=${0%/*}/..
        [ -f "$cushim_home/cushim/entry.py" ] || { cushim_home=$(readlink -f -- "$0"); } 2>/dev/null
        cushim_home=${cushim_home%/cushim/overlay/launcher.sh}
    fi
    for cushim_try in "${CUSHIM_PYTHON-}" "$cushim_python" python3 python3.12 python3.11 python3.9
    do
        [ "$cushim_try" ] || continue
        if cushim_is_on "${CUSHIM_DEBUG:-0}"; then
            cushim_start_python "$@"
        else
            cushim_start_python "$@" 2>/dev/null
        fi
        # Statuses 126 and 127 mean "no such Python, or too old", so the next is tried.
        case $cushim_status in 126|127) ;; *) break ;; esac
    done
    # Only a whole reply counts. The planner quotes every word in it.
    case $cushim_reply in '#cushim'*'#end') ;; *) cushim_reply='' ;; esac
    [ "$cushim_status" != 0 ] || return 0
    cushim_reply=''
    # The planner could not even log its failure, so the `cushim run` above does that.
    [ "${CUSHIM_JOURNAL-}" ] || return 0
    { echo "$cushim_name $cushim_status" >>"$CUSHIM_JOURNAL.crashes"; } 2>/dev/null || :
}
cushim_reply=''
if [ "$cushim_reason" ] || [ -z "$cushim_real" ]; then
    cushim_ask "$@"
fi

# 4. Under --adapt, a host compile may fail for want of CUDA although it shows no sign of it. It runs
# here first, with its messages held back, so that only a failure costs a start of Python.
cushim_can_be_repeated() {
    case $cushim_name in pg*|nv*|cmake) return 1 ;; esac
    cushim_has_source=''
    for cushim_word do
        case $cushim_word in
            -|/dev/std*|/dev/fd/*|/proc/*|-E|-M|-MM|conftest.*|*/CMakeScratch/*) return 1 ;;
            -*) ;;
            *.[cC]|*.cc|*.cpp|*.cxx) [ -f "$cushim_word" ] || return 1; cushim_has_source=1 ;;
        esac
    done
    [ "$cushim_has_source" ]
}
if [ "$cushim_retries" ] && [ -z "$cushim_reply" ] && [ "$cushim_real" ] &&
    cushim_can_be_repeated "$@"; then
    cushim_colours='' cushim_status=0
    [ ! -t 2 ] || [ "${TERM:-dumb}" = dumb ] || cushim_colours=-fdiagnostics-color=always
    { cushim_said=$(exec "$cushim_real" ${cushim_colours:+"$cushim_colours"} "$@" 2>&1 >&9 9>&-) ||
        cushim_status=$?; } 9>&1
    # C only warns of a function that CUDA has removed.
    case $cushim_said in *cudaThread*) cushim_status=1 ;; esac
    if [ "$cushim_status" = 0 ]; then
        [ -z "$cushim_said" ] || printf '%s\n' "$cushim_said" >&2
        exit 0
    fi
    cushim_reason=adapt
    cushim_ask "$@"
fi
eval "$cushim_reply"

[ -z "$cushim_real" ] || exec "$cushim_real" "$@"
printf 'cushim: no real %s stands behind this shim. Looked on PATH: %s\n' \
    "$cushim_name" "${PATH-}${cushim_recorded:+, and at $cushim_recorded}" >&2
case $cushim_name in
    nvcc) cushim_cure='run "cushim install", or build with "cushim run --fix"' ;;
    gcc|g++|cc|c++) cushim_cure='install it, or run "cushim install gcc"' ;;
    *) cushim_cure='install it, or put its folder on PATH after the shims' ;;
esac
printf '  cure: %s\n    or: if the build should go on without it, delete %s\n' \
    "$cushim_cure" "$0" >&2
exit 127
