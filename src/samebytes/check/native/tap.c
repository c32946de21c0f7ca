/* The library that `samebytes check --each` preloads into a suite. It perturbs nothing.
 *
 * A program that is to be checked waits here, before `main`, until its check has ended. Suites
 * drop variables that they do not know, so all that we need is in the folder of this library.
 */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* For exec.c, which this library shares with the shim. */
static struct tally unread_tally;
struct tally *tally = &unread_tally;
bool start(void) { return true; }

/* The folder has an empty file for each wanted name, and for each wanted device and inode. */
static bool is_wanted(int home, const char *program) {
    char name[PATH_MAX];
    struct stat status;
    snprintf(name, sizeof name, "name-%s", basename(program));
    if (!faccessat(home, name, F_OK, 0))
        return true;
    if (stat(program, &status))
        return false;
    snprintf(name, sizeof name, "file-%lu-%lu", (long)status.st_dev, (long)status.st_ino);
    return !faccessat(home, name, F_OK, 0);
}

/* Whether it was taken for a call. A socket's name is short, so it is reached through `home`. */
static bool wait_for_check(int home, const char *program) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", home);
    int line = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    char is_taken = false;
    if (!connect(line, (struct sockaddr *)&address, sizeof address) &&
        send(line, program, strlen(program), MSG_NOSIGNAL) > 0)
        (void)TEMP_FAILURE_RETRY(recv(line, &is_taken, 1, 0));
    close(line);
    return is_taken;
}

/* What a checked call starts has been checked with it. */
static void leave_preload(const char *library) {
    char *preload = getenv("LD_PRELOAD"), *ours = preload ? strstr(preload, library) : NULL;
    if (ours) {
        const char *rest = ours + strlen(library);
        rest += *rest == ':';
        memmove(ours, rest, strlen(rest) + 1);
        if (!*preload)
            unsetenv("LD_PRELOAD");
    }
    stop_following();
}

__attribute__((constructor)) static void tap(void) {
    int saved_errno = errno;
    const char *program = (const char *)getauxval(AT_EXECFN);
    char path[PATH_MAX];
    Dl_info own;
    if (!program || !dladdr((void *)tap, &own))
        return;
    follow_launches(NULL);
    snprintf(path, sizeof path, "%.*s", (int)(basename(own.dli_fname) - own.dli_fname),
             own.dli_fname);
    int home = open(path, O_PATH | O_CLOEXEC);
    if (is_wanted(home, program) && wait_for_check(home, program))
        leave_preload(own.dli_fname);
    close(home);
    errno = saved_errno;
}
#endif
