/* The names of the host and the user. The others are ones that every machine can look up. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <pwd.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

EXPORT int uname(struct utsname *names) {
    int status = NEXT(uname)(names);
    if (!status && settings.host)
        strcpy(names->nodename, strcmp(names->nodename, "localhost") ? "localhost" : "127.0.0.1");
    return status;
}

EXPORT int gethostname(char *name, size_t size) {
    struct utsname names;
    if (!settings.host || uname(&names) || strlen(names.nodename) >= size)
        return NEXT(gethostname)(name, size);
    strcpy(name, names.nodename);
    return 0;
}

static char *other_user(const char *name) { return strcmp(name, "nobody") ? "nobody" : "daemon"; }

static struct passwd *renamed(struct passwd *entry) {
    if (entry && settings.user && entry->pw_uid == getuid())
        entry->pw_gecos = entry->pw_name = other_user(entry->pw_name);
    return entry;
}

EXPORT struct passwd *getpwuid(uid_t user) { return renamed(NEXT(getpwuid)(user)); }

EXPORT int getpwuid_r(uid_t user, struct passwd *entry, char *buffer, size_t size,
                      struct passwd **found) {
    int error = NEXT(getpwuid_r)(user, entry, buffer, size, found);
    renamed(*found);
    return error;
}

EXPORT char *getlogin(void) {
    char *name = NEXT(getlogin)();
    return name && settings.user ? other_user(name) : name;
}

EXPORT int getlogin_r(char *name, size_t size) {
    int error = NEXT(getlogin_r)(name, size);
    if (!error && settings.user && size > strlen(other_user(name)))
        strcpy(name, other_user(name));
    return error;
}
#endif
