// Stands in for a compiler, and saves what it was given to $RECORD. It is in C because sh and
// Python change their environment and their signals as they start.
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static FILE *record;

static void text(const char *key, const char *value) { fprintf(record, "%s=%s%c", key, value, 0); }
static void number(const char *key, int value) { fprintf(record, "%s=%d%c", key, value, 0); }

int main(int argc, char **argv, char **environment) {
    if (!getenv("RECORD") || !(record = fopen(getenv("RECORD"), "w"))) return 99;
    for (int i = 0; i < argc; i++) text("argv", argv[i]);
    for (char **entry = environment; *entry; entry++) text("env", *entry);
    for (int descriptor = 0; descriptor < 64; descriptor++)
        if (descriptor != fileno(record) && fcntl(descriptor, F_GETFD) >= 0)
            number("open", descriptor);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int signal = 1; signal < 32; signal++) {
        struct sigaction action;
        if (!sigaction(signal, NULL, &action) && action.sa_handler == SIG_IGN)
            number("ignored", signal);
        if (sigismember(&blocked, signal)) number("blocked", signal);
    }
    number("umask", umask(0));
    char input[256] = "";
    if (getenv("READ_STDIN") && fread(input, 1, sizeof input - 1, stdin)) text("stdin", input);
    fclose(record);
    if (getenv("DIE_BY")) raise(atoi(getenv("DIE_BY")));
    return getenv("EXIT_WITH") ? atoi(getenv("EXIT_WITH")) : 0;
}
