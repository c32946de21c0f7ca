/* Following the command into the programs that it starts.
 *
 * `env -i`, SCons and wrappers that set LD_PRELOAD would shake us off, and the real compiler would
 * run unperturbed. So what they dropped of our variables is put back. This may run after vfork,
 * and so uses only the stack.
 */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <spawn.h>
#include <string.h>
#include <unistd.h>

enum { MOST_VARIABLES = 128, VARIABLE_BYTES = 32 * 1024 };

static const char PRELOAD[] = "LD_PRELOAD=";
static const char *library = ""; /* Empty while we do not follow. */
static char *ours[MOST_VARIABLES + 1];

/* The entry of `environment` for the variable that `name` starts with. */
static char *find(char *const *environment, const char *name) {
    size_t length = strcspn(name, "= ");
    for (; environment && *environment; environment++)
        if (!strncmp(*environment, name, length) && (*environment)[length] == '=')
            return *environment;
    return NULL;
}

/* They are copied, because some programs write their title over the environment. */
void follow_launches(const char *names) {
    static char copies[VARIABLE_BYTES];
    char *end = copies;
    size_t count = 0;
    for (const char *name = names; name; name = strchr(name, ' ')) {
        const char *entry = find(environ, name += *name == ' ');
        if (entry && count < MOST_VARIABLES && end + strlen(entry) < copies + sizeof copies)
            end = stpcpy(ours[count++] = end, entry) + 1;
    }
    Dl_info own;
    if (dladdr((void *)follow_launches, &own))
        library = own.dli_fname;
}

void stop_following(void) { library = ""; }

struct launch {
    enum { EXECVE, EXECVPE, SPAWN, SPAWNP } function;
    const char *program;
    char *const *arguments;
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static struct {
    __typeof__(&execve) execve, execvpe;
    __typeof__(&posix_spawn) spawn, spawnp;
} next;

/* dlsym takes locks, which a forked child may find held for ever. */
__attribute__((constructor)) static void find_next(void) {
    next.execve = NEXT(execve);
    next.execvpe = NEXT(execvpe);
    next.spawn = NEXT(posix_spawn);
    next.spawnp = NEXT(posix_spawnp);
}

/* A launch that no load answers was of a program that we cannot enter. */
static int counted(struct launch launch, char *const *environment) {
    if (!next.spawnp)
        find_next();
    __atomic_add_fetch(&tally->launches, 1, __ATOMIC_RELAXED);
    int failure;
    if (launch.function == EXECVE || launch.function == EXECVPE)
        failure = (launch.function == EXECVE ? next.execve : next.execvpe)(
            launch.program, launch.arguments, environment);
    else
        failure = (launch.function == SPAWN ? next.spawn : next.spawnp)(
            launch.child, launch.program, launch.actions, launch.attributes, launch.arguments,
            environment);
    if (failure)
        __atomic_sub_fetch(&tally->launches, 1, __ATOMIC_RELAXED);
    return failure;
}

static int follow(struct launch launch, char *const *given) {
    start();
    const char *preload = find(given, PRELOAD), *others = preload ? preload + strlen(PRELOAD) : "";
    bool is_preloaded = strstr(others, library);
    bool has_orders = !ours[0] || find(given, "SAMEBYTES_FOLDER");
    if (!*library || (is_preloaded && has_orders))
        return counted(launch, given);

    size_t given_count = 0, count = 0;
    while (given && given[given_count])
        given_count++;
    char *environment[given_count + MOST_VARIABLES + 2];
    char preloads[sizeof PRELOAD + strlen(library) + 1 + strlen(others)];
    for (size_t index = 0; index < given_count; index++)
        if (is_preloaded || given[index] != preload)
            environment[count++] = given[index];
    if (!is_preloaded) {
        char *end = stpcpy(stpcpy(preloads, PRELOAD), library);
        strcpy(stpcpy(end, *others ? ":" : ""), others);
        environment[count++] = preloads;
    }
    for (char **entry = ours; !has_orders && *entry; entry++)
        if (!find(given, *entry))
            environment[count++] = *entry;
    environment[count] = NULL;
    return counted(launch, environment);
}

EXPORT int execve(const char *program, char *const arguments[], char *const environment[]) {
    return follow((struct launch){EXECVE, program, arguments}, environment);
}

EXPORT int execvpe(const char *program, char *const arguments[], char *const environment[]) {
    return follow((struct launch){EXECVPE, program, arguments}, environment);
}

EXPORT int execv(const char *program, char *const arguments[]) {
    return follow((struct launch){EXECVE, program, arguments}, environ);
}

EXPORT int execvp(const char *program, char *const arguments[]) {
    return follow((struct launch){EXECVPE, program, arguments}, environ);
}

EXPORT int posix_spawn(pid_t *child, const char *program, const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes, char *const arguments[],
                       char *const environment[]) {
    struct launch launch = {SPAWN, program, arguments, child, actions, attributes};
    return follow(launch, environment);
}

EXPORT int posix_spawnp(pid_t *child, const char *program,
                        const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const arguments[],
                        char *const environment[]) {
    struct launch launch = {SPAWNP, program, arguments, child, actions, attributes};
    return follow(launch, environment);
}
#endif
