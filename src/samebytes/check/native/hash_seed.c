/* Rust seeds its hash maps with 16 bytes that it asks for with GRND_INSECURE, which says that
 * they protect nothing. Those we choose. All other randomness stays real. */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <string.h>
#include <sys/random.h>

enum { INSECURE = 4 }; /* GRND_INSECURE, which older headers lack. */

EXPORT ssize_t getrandom(void *buffer, size_t size, unsigned int flags) {
    uint64_t keys[2];
    if (!start() || size != sizeof keys || flags != INSECURE)
        return NEXT(getrandom)(buffer, size, flags);
    keys[0] = mix(settings.hash_seed, 1);
    keys[1] = mix(settings.hash_seed, 2);
    memcpy(buffer, keys, sizeof keys);
    return sizeof keys;
}
#endif
