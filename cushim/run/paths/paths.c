/* Loaded into each program of one build, through LD_PRELOAD. It does two things.
 *
 * A path that the build names and that does not exist, such as /usr/local/cuda, leads to a toolkit.
 * CUSHIM_ALIASES has one such path to a line, then a tab, and then what it leads to.
 *
 * A compiler that is run by its path is run through its shim. CUSHIM_WRAPPED lists their names, and
 * CUSHIM_LED_TO is a folder with a shim of each name.
 *
 * The exec functions may be called after vfork, so nothing here takes memory from the heap.
 */
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#define LONGEST 4096
#define MOST_KEPT 64
#define EXECUTABLE 1

extern char **environ;
/* Not from the headers, whose declarations of the functions below differ between systems. */
char *getenv(const char *);
int snprintf(char *, size_t, const char *, ...);
int *__errno_location(void);

/* Every function here takes only integers and pointers, so one type can pass any of them on. */
typedef long (*Function)(long, long, long, long, long, long);

static char aliases[1 << 15], wrapped[LONGEST], shims[LONGEST], own[1 << 17];
static char *kept[MOST_KEPT]; /* The variables that a program must not lose to `env -i`. */
static Function real_access, real_execve, real_execvpe, real_spawn, real_spawnp;

static void remember(char *to, size_t size, const char *name) {
    const char *value = getenv(name);
    if (value && strlen(value) < size) strcpy(to, value);
}

static int starts(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

__attribute__((constructor)) static void start(void) {
    size_t used = 0, count = 0;
    char **entry;
    remember(aliases, sizeof aliases, "CUSHIM_ALIASES");
    remember(wrapped, sizeof wrapped, "CUSHIM_WRAPPED");
    remember(shims, sizeof shims, "CUSHIM_LED_TO");
    for (entry = environ; entry && *entry && count + 1 < MOST_KEPT; entry++) {
        size_t size = strlen(*entry) + 1;
        int is_ours = starts(*entry, "CUSHIM_") || starts(*entry, "LD_PRELOAD=") ||
                      starts(*entry, "ASAN_OPTIONS=");
        if (is_ours && used + size < sizeof own) {
            kept[count++] = memcpy(own + used, *entry, size);
            used += size;
        }
    }
    real_access = (Function)dlsym(RTLD_NEXT, "access");
    real_execve = (Function)dlsym(RTLD_NEXT, "execve");
    real_execvpe = (Function)dlsym(RTLD_NEXT, "execvpe");
    real_spawn = (Function)dlsym(RTLD_NEXT, "posix_spawn");
    real_spawnp = (Function)dlsym(RTLD_NEXT, "posix_spawnp");
}

static int exists(const char *path, int mode) {
    int error = *__errno_location();
    int found = (int)real_access((long)path, mode, 0, 0, 0, 0) == 0;
    *__errno_location() = error;
    return found;
}

/* An alias holds only while nothing is really there, so the build can still make that folder. */
static const char *led(const char *path, char *buffer) {
    const char *line, *tab, *end;
    if (!path || path[0] != '/') return path;
    for (line = aliases; (tab = strchr(line, '\t')) && (end = strchr(tab, '\n')); line = end + 1) {
        int size = tab - line;
        if (strncmp(path, line, size) || (path[size] && path[size] != '/')) continue;
        snprintf(buffer, LONGEST, "%.*s", size, line);
        if (exists(buffer, 0)) return path;
        size = snprintf(buffer, LONGEST, "%.*s%s", (int)(end - tab - 1), tab + 1, path + size);
        return size < LONGEST ? buffer : path;
    }
    return path;
}

#define PASS_ON(name, parameters, ...) \
    long led_##name parameters __asm__(#name); \
    long led_##name parameters { \
        static Function real; \
        char buffer[LONGEST]; \
        if (!real) real = (Function)dlsym(RTLD_NEXT, #name); \
        return real(__VA_ARGS__); \
    }
#define FIRST(name) \
    PASS_ON(name, (const char *path, long a, long b, long c), (long)led(path, buffer), a, b, c, 0, 0)
#define SECOND(name) \
    PASS_ON(name, (long a, const char *path, long b, long c, long d), \
            a, (long)led(path, buffer), b, c, d, 0)
#define THIRD(name) \
    PASS_ON(name, (long a, long b, const char *path, long c, long d), \
            a, b, (long)led(path, buffer), c, d, 0)

FIRST(open) FIRST(open64) FIRST(__open_2) FIRST(__open64_2) FIRST(fopen) FIRST(fopen64)
FIRST(stat) FIRST(stat64) FIRST(lstat) FIRST(lstat64) FIRST(access) FIRST(eaccess) FIRST(euidaccess)
FIRST(opendir) FIRST(scandir) FIRST(scandir64) FIRST(chdir) FIRST(readlink) FIRST(__readlink_chk)
FIRST(getxattr) FIRST(lgetxattr) FIRST(listxattr) FIRST(llistxattr)
FIRST(__realpath_chk) FIRST(canonicalize_file_name)
SECOND(openat) SECOND(openat64) SECOND(__openat_2) SECOND(__openat64_2) SECOND(faccessat)
SECOND(fstatat) SECOND(fstatat64) SECOND(statx) SECOND(readlinkat)
SECOND(__xstat) SECOND(__xstat64) SECOND(__lxstat) SECOND(__lxstat64)
THIRD(__fxstatat) THIRD(__fxstatat64)

/* By its plain name, dlsym may give a realpath of 1999, which takes no null buffer. */
char *realpath(const char *path, char *resolved) {
    char buffer[LONGEST];
    const char *name = resolved ? "realpath" : "canonicalize_file_name";
    Function real = (Function)dlsym(RTLD_NEXT, name);
    return (char *)real((long)led(path, buffer), (long)resolved, 0, 0, 0, 0);
}

static size_t length(char *const *list) {
    size_t count = 0;
    while (list && list[count]) count++;
    return count;
}

static const char *value_in(char *const *env, const char *start) {
    for (; env && *env; env++)
        if (starts(*env, start)) return *env + strlen(start);
    return NULL;
}

static int needs_a_shim(const char *path, char *const *env) {
    const char *name = strrchr(path, '/'), *disabled = value_in(env, "CUSHIM_DISABLE=");
    char word[LONGEST];
    if (!name || value_in(env, "CUSHIM_PARENTS=") || (disabled && !strcmp(disabled, "1"))) return 0;
    snprintf(word, sizeof word, " %s ", name + 1);
    if (!strstr(wrapped, word) || !exists(path, EXECUTABLE)) return 0;
    snprintf(word, sizeof word, "%.*s/.cushim", (int)(name - path), path);
    return !exists(word, 0);
}

/* `spawning` holds the arguments that posix_spawn has and execve lacks. It is null for an exec. */
static int run(Function real, const long *spawning, const char *path, char *const *argv,
               char *const *given) {
    char buffer[LONGEST], shim[2 * LONGEST], behind[LONGEST + 16];
    size_t count = length(given), index;
    char *env[count + MOST_KEPT + 3];
    for (index = 0; index < count; index++) env[index] = given[index];
    if (!value_in(given, "CUSHIM_WRAPPED="))
        for (index = 0; kept[index]; index++) {
            snprintf(buffer, LONGEST, "%.*s=", (int)strcspn(kept[index], "="), kept[index]);
            if (!value_in(given, buffer)) env[count++] = kept[index];
        }
    env[count] = NULL;
    if (led(path, buffer) != path) {
        path = buffer;
        env[count++] = "CUSHIM_LED=alias", env[count] = NULL;
    }
    if (path && needs_a_shim(path, env)) {
        snprintf(behind, sizeof behind, "CUSHIM_REAL=%s", path);
        snprintf(shim, sizeof shim, "%s%s", shims, strrchr(path, '/'));
        if (path != buffer) env[count++] = "CUSHIM_LED=path";
        env[count++] = behind, env[count] = NULL, path = shim;
    }
    if (!spawning) return real((long)path, (long)argv, (long)env, 0, 0, 0);
    return real(spawning[0], (long)path, spawning[1], spawning[2], (long)argv, (long)env);
}

#define READY(real) (real ? real : (start(), real))

int execve(const char *path, char *const *argv, char *const *env) {
    return run(READY(real_execve), NULL, path, argv, env);
}
int execvpe(const char *file, char *const *argv, char *const *env) {
    return run(READY(real_execvpe), NULL, file, argv, env);
}
int execv(const char *path, char *const *argv) { return execve(path, argv, environ); }
int execvp(const char *file, char *const *argv) { return execvpe(file, argv, environ); }

int posix_spawn(long pid, const char *path, long actions, long attributes, char *const *argv,
                char *const *env) {
    long spawning[] = {pid, actions, attributes};
    return run(READY(real_spawn), spawning, path, argv, env);
}
int posix_spawnp(long pid, const char *file, long actions, long attributes, char *const *argv,
                 char *const *env) {
    long spawning[] = {pid, actions, attributes};
    return run(READY(real_spawnp), spawning, file, argv, env);
}
