"""The one table of options: for each family of tools, every option that matters and its traits.

A row gives its traits to all its options. `-o|--output` is one option in two spellings, of which
rules use the first. Any other option passes through untouched.
"""

from __future__ import annotations

from cushim.base.fast_stdlib import Mapping, Sequence, cached_property

# How an option takes its value.
VALUE, JOINED, PREFIX, FLAG = "next word", "joined", "prefix and next word", "only looks joined"
# The modes. The first of these that a command has decides, and with none it links.
QUERY, PREPROCESS, DEVICE_LINK, COMPILE = MODES = ("query", "preprocess", "device link", "compile")
LINK = "link"
WRITES = "writes a file, or keeps the tool from running"
STEERS = "changes where the tool looks, or its defaults"
LINKS = "concerns only the link"
HOST = "is gcc's, and unknown to nvcc"
FOR_NVCC = "is nvcc's, and a build may give it to clang"
FORGIVES = "lets a link pass with undefined symbols"
Words = tuple[str, ...]


class Dialect:
    def __init__(
        self, rows: Mapping[Words, str], optional: Mapping[str, Words] | None = None
    ) -> None:
        self._rows = rows
        self.optional = optional or {}  # These take the next word only if it begins like so.
        self._having: dict[str, frozenset[str]] = {}

    @cached_property
    def aliases(self) -> Mapping[str, str]:
        options = (word.split("|") for row in self._rows.values() for word in row.split())
        return {alias: names[0] for names in options for alias in names[1:]}

    @cached_property
    def joined(self) -> Sequence[str]:
        return sorted(self.having(JOINED), key=len, reverse=True)

    @cached_property
    def prefixes(self) -> tuple[str, ...]:
        return tuple(self.having(PREFIX))

    def having(self, trait: str) -> frozenset[str]:
        if trait not in self._having:
            rows = " ".join(row for traits, row in self._rows.items() if trait in traits)
            self._having[trait] = frozenset(word.partition("|")[0] for word in rows.split())
        return self._having[trait]


GNU_DIALECT = Dialect(
    {
        (QUERY,): "--version --help -dumpversion -dumpmachine -print-search-dirs -cc1",
        (PREPROCESS,): "-E|--preprocess -M -MM",
        (COMPILE,): """
            -c|--compile -S|--assemble -fsyntax-only --precompile --analyze
            --cuda-device-only|--offload-device-only|-fsycl-device-only""",
        (): """
            --no-offload-arch|--no-cuda-gpu-arch -nogpulib|-nocudalib|--no-offloadlib
            -nogpuinc|-nocudainc|--no-offload-inc -fgpu-rdc|-fcuda-rdc -fno-gpu-rdc|-fno-cuda-rdc
            --cuda-host-only|--offload-host-only -fopenmp|-fiopenmp|-qopenmp""",
        (VALUE, JOINED): """
            -x|--language -I|--include-directory -D|--define-macro -U|--undefine-macro -isystem
            -iquote -idirafter|--include-directory-after""",
        (VALUE, JOINED, WRITES): """
            -o|--output -MF -MT -MQ -MJ -J -dumpbase|--dumpbase -dumpdir|--dumpdir""",
        (VALUE, WRITES): """
            --serialize-diagnostics|-serialize-diagnostics -aux-info -dependency-file
            -dependency-dot -gen-cdb-fragment-path""",
        (WRITES,): """
            -MD|--write-dependencies -MMD|--write-user-dependencies -MP -save-temps|--save-temps
            -ftime-trace -time -### -fproc-stat-report -fthinlto-cache -flto-incremental
            -foptimization-record-file -fcrash-diagnostics-dir -gsplit-dwarf
            --save-stats|-save-stats --coverage|-coverage -ftest-coverage -fstack-usage
            -fsave-optimization-record""",
        (VALUE, JOINED, STEERS): "-B|--prefix",
        (VALUE, STEERS): "--sysroot --target|-target --config -specs|--specs -resource-dir",
        (STEERS,): """
            --gcc-toolchain --gcc-install-dir -stdlib|--stdlib --driver-mode --no-default-config
            --cuda-path-ignore-env""",
        (VALUE, JOINED, LINKS): "-L|--library-directory -l",
        (VALUE, LINKS): "-Xlinker|--for-linker -T -e -u -z -rpath -Tbss -Tdata -Ttext",
        (JOINED, LINKS): "-Wl,",
        (LINKS,): "-shared|--shared -static|--static|-static-pie -fuse-ld --offload-link",
        (VALUE, FLAG): "-dumpbase-ext|--dumpbase-ext -isystem-after",
        (VALUE,): """
            --cuda-path --offload-arch|--cuda-gpu-arch -include|--include -imacros|--imacros -A -F
            -G -b -include-pch -iprefix -iwithprefix -iwithprefixbefore -isysroot -imultilib
            -ivfsoverlay -Xassembler -Xpreprocessor -Xclang -Xanalyzer -Xflang -Xs -mllvm
            --param --analyzer-output -Xclangas -Xdevice-post-link -Xspirv-to-ir-wrapper -mllvm-lto
            -Xspirv-translator -arcmt-migrate-report-output -ccc-arcmt-migrate -ccc-gcc-name -meabi
            -ccc-install-dir -ccc-objcmt-migrate -cxx-isystem -darwin-target-variant -dsym-dir -pc
            -darwin-target-variant-triple -fexperimental-openacc-macro-override -mmlir -hlsl-entry
            -fmodules-user-build-path -fsycl-default-sub-group-size -iapinotes-modules -iexternal
            -iframework -iframeworkwithsysroot -ivfsoverlay-lib -iwithsysroot -mthread-model
            -module-dependency-dir -pch-use -vfsoverlay -stdlib++-isystem -working-directory -Hd -Hf
            --assert --dump --include-prefix --include-with-prefix --include-with-prefix-after -Xf
            --include-with-prefix-before --output-pch -fintrinsic-modules-path -gnatO -imultiarch
            -wrapper""",
        (VALUE, FOR_NVCC): """
            -arch|--gpu-architecture -code|--gpu-code -gencode|--generate-code -Xfatbin -Xcudafe
            -Xcompiler|--compiler-options -Xptxas|--ptxas-options --linker-options -ftz|--ftz
            -ccbin|--compiler-bindir -rdc|--relocatable-device-code -fmad|--fmad --threads
            -maxrregcount|--maxrregcount -default-stream|--default-stream -cudart|--cudart
            -diag-suppress|--diag-suppress -compress-mode|--compress-mode""",
        (FOR_NVCC, FLAG): """
            -extended-lambda|--extended-lambda|-expt-extended-lambda|--expt-extended-lambda
            -expt-relaxed-constexpr|--expt-relaxed-constexpr -lineinfo|--generate-line-info
            -forward-unknown-to-host-compiler|--forward-unknown-to-host-compiler -dc|--device-c
            -forward-unknown-to-host-linker -use_fast_math|--use_fast_math -restrict|--restrict
            -Wno-deprecated-gpu-targets -allow-unsupported-compiler|--allow-unsupported-compiler""",
        (PREFIX,): "-Xcuda- -Xarch_ -Xopenmp-target -Xsycl-target- -Xoffload-",
    }
)

# Most of nvcc's long options are the short ones with another dash, and are not listed.
NVCC_DIALECT = Dialect(
    {
        (QUERY,): """
            -V|--version -h|--help -arch-ls|--list-gpu-arch -code-ls|--list-gpu-code -clean-targets
            -clean""",
        (PREPROCESS,): """
            -E|--preprocess -M|--generate-dependencies -MM|--generate-nonsystem-dependencies""",
        (DEVICE_LINK,): "-dlink|--device-link",
        (COMPILE,): "-c|--compile -dc|--device-c -dw|--device-w -cubin -ptx -fatbin -cuda",
        (COMPILE, FLAG): "-lib -ltoir -optix-ir",
        (FLAG,): "-link -lineinfo|--generate-line-info -dlto|--dlink-time-opt|--lto|-lto",
        (): """
            -nodlink|--no-device-link -r|--relocatable-link|--host-relocatable-link -g|--debug
            -ewp|--extensible-whole-program -noprof|--dont-use-profile -G|--device-debug
            -w|--disable-warnings -v|--verbose""",
        (VALUE, JOINED): "-I|--include-path -D|--define-macro -U|--undefine-macro",
        (JOINED,): "-O|--optimize",
        (VALUE, JOINED, LINKS): "-L|--library-path -l|--library",
        (VALUE, LINKS): "-Xlinker|--linker-options -Xnvlink|--nvlink-options -cudart -cudadevrt",
        (JOINED, LINKS): "-Wl,",
        (LINKS,): "-shared",
        (VALUE, WRITES): """
            -o|--output-file -MF|--dependency-output -MT|--dependency-target-name -keep-dir -time
            -odir|--output-directory -run-args -fdevice-time-trace""",
        (WRITES,): """
            -MD|--generate-dependencies-with-compile -MP|--generate-dependency-targets -run -keep
            -MMD|--generate-nonsystem-dependencies-with-compile -save-temps -dryrun
            -objtemp|--objdir-as-tempdir""",
        (VALUE, STEERS): "-ccbin|--compiler-bindir -stdlib -Xcudafe",
        (STEERS,): "-allow-unsupported-compiler",
        (VALUE,): """
            -x -std -m|--machine -t|--threads -e|--entries -include|--pre-include
            -rdc|--relocatable-device-code
            -isystem|--system-include -arbin|--archiver-binary -ldir|--libdevice-directory
            -arch|--gpu-architecture -code|--gpu-code -gencode|--generate-code -default-stream -ftz
            -fmad -prec-div -prec-sqrt -maxrregcount -Xcompiler|--compiler-options -Xfatbin -Xcicc
            -Xptxas|--ptxas-options -Xarchive|--archive-options -target-dir|--target-directory -dopt
            -opt-info|--optimization-info -diag-error -diag-warn -diag-suppress -ftemplate-depth
            -ftemplate-backtrace-limit -frandom-seed -split-compile -split-compile-extended
            -compress-mode -hls|--host-linker-script -jtd|--jump-table-density -Ofc|--Ofast-compile
            -dp|--drive-prefix -idp|--input-drive-prefix -ddp|--dependency-drive-prefix -sanitize
            -brief-diag|--brief-diagnostics -device-stack-protector -static-global-template-stub
            -device-entity-has-hidden-visibility -apply-controls -fdevice-sanitize -fmax-errors
            -fdevice-time-trace-granularity -Xnvprune|--nvprune-options -tile-preview
            -Xtileiras|--tileiras-options""",
        (VALUE, HOST): """
            -iquote -idirafter -imacros -isysroot -sysroot -param -B -MQ -Xassembler
            -Xpreprocessor""",
        (VALUE, HOST, LINKS): "-z -u -T -rpath",
    },
    {
        "-Werror": ("all-warnings", "conversion", "cross-", "de", "ext-", "missing-", "reorder"),
        "-O": tuple("0123456789"),
    },
)

PGI_DIALECT = Dialect(
    {
        (QUERY,): "--version -help --help -show",
        (PREPROCESS,): "-E -M -MM -P -F",
        (COMPILE,): "-c -S -Msyntax-only",
        (JOINED,): "-V",
        (VALUE, JOINED): "-I|--include-path -D",
        (VALUE, JOINED, LINKS): "-L -l",
        (VALUE, LINKS): "-Xlinker|--linker-options -rpath -soname -Xnvlink",
        (JOINED, LINKS): "-Wl,",
        (LINKS,): "-static|-Bstatic -shared",
        (VALUE, WRITES): "-o -MF -MT -module --pch_dir",
        (WRITES,): "-MD -MMD -dryrun -Mkeepasm -Mkeepobj -Mlist",
        (VALUE,): """
            -x -U -isystem -include -tp -target -mcmodel -rc -Xcompiler -Xptxas -Xfatbinary
            --system-include-path --gcc-toolchain --diag_suppress""",
    },
    {
        "-acc": ("gpu", "host", "multicore"),
        "-ta": ("tesla", "nvidia", "host", "multicore"),
        "-cudalib": ("cublas", "cufft", "curand", "cusolver", "cusparse", "cutensor", "nccl"),
        "-Werror": ("all-warnings", "cross-execution-space-call"),
    },
)

CMAKE_DIALECT = Dialect(
    {
        (VALUE, JOINED): "-D -U -B -S -C -G -T -A -H",
        (VALUE,): "--build --preset --toolchain --install-prefix --graphviz",
    }
)

# ld, gold, lld and mold. Each option is written here with one dash.
LINKER_DIALECT = Dialect(
    {
        (VALUE, WRITES): """
            -o|-output -Map -dependency-file -out-implib -print-symbol-counts -why-extract
            -reproduce -thinlto-cache-dir -print-archive-stats -opt-remarks-filename
            -time-trace-file -lto-obj-path -error-handling-script""",
        (WRITES,): "-save-temps -time-trace -separate-debug-file -repro",
        (VALUE, FORGIVES): "-unresolved-symbols",
        (FORGIVES,): "-warn-unresolved-symbols -noinhibit-exec",
        (VALUE,): """
            -l|-library -L|-library-path -u|-undefined|-require-defined -e|-entry -rpath|-R -z -m -h
            -T|-script -y -b -rpath-link -soname -version-script -dynamic-list -exclude-libs -plugin
            -init -fini -wrap -defsym -format -dynamic-linker -retain-symbols-file -A -F -G -I -O -P
            -Y -a -c -f -dT -Tbss -Tdata -Ttext -Ttext-segment -Trodata-segment -Tldata-segment
            -architecture -assert -audit -auxiliary -default-script -depaudit -filter -gpsize
            -export-dynamic-symbol -export-dynamic-symbol-list -hash-size -hash-style -image-base
            -ignore-unresolved-symbol -just-symbols -keep-unique -mri-script -oformat -plugin-opt
            -section-ordering-file -sysroot -section-start -spare-dynamic-tags -task-link -mllvm
            -thread-count -trace-symbol -version-exports-section -symbol-ordering-file""",
        (): """
            -Bstatic|-static|-dn|-non_shared -Bdynamic|-dy|-call_shared -start-group|-(
            -end-group|-) -r|-relocatable|-Ur""",
    }
)
