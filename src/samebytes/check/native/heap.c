/* An allocator whose order of addresses we choose.
 *
 * A pool serves one size, from chunks of one large reservation. Held, chunks and the slots in
 * them are handed out upwards. Reversed, the heap is the mirror image of that, so every comparison
 * of two pointers flips. A freed slot is reused at once, or with a seed for `address-reuse` only
 * after others.
 *
 * To find which objects matter, each (call stack, size) gets a pool of its own. Moving one pool
 * then moves no object of another.
 *
 * Python's interpreter has pools of its own too, so that a hash seed or a hook of ours moves no
 * object of a native library. A search leaves them alone, since their call stacks say nothing.
 *
 * Held, a new block is all zeros, whatever was there before, and a freed one keeps its bytes. With
 * a seed for `uninitialised`, both are filled with a pattern.
 */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    ALIGNMENT = 16,
    SIZE_CLASSES = 185, /* Up to 256 MiB. Larger blocks stay with the command's own allocator. */
    CHUNK_SLACK = 4096, /* Room to shift a chunk's slots, which varies an address's low bits. */
    ZONES = 3,          /* One each for held, shuffled and reversed pools. */
    MOST_ZONE_CHUNKS = 1 << 18,
    SHARED_POOLS = 3 * SIZE_CLASSES, /* For each `enum kind`. */
    POOLS = 1 << 18,
    ARENAS = 3,
    RETURNED = 1 << 22, /* A larger block's pages go back to the kernel when it is freed. */
    MOST_FILLED = 1 << 24,
    LONG_WAIT = 1024,     /* Freed slots of a pool, before one is reused. */
    LONGEST_HEADER = 64, /* Of a Python object, before its `id`. */
};

/* The slots of over-aligned blocks are a power of two long, and never shifted. */
enum kind { ORDINARY, OVER_ALIGNED, INTERPRETERS };

/* The reservation for blocks of up to `largest` bytes. */
struct arena {
    size_t largest, chunk_bits, zone_chunks;
    char *base;
    size_t bytes; /* 0 where we stand aside. */
    size_t chunks_used, chunks_from_each_end[2];
};

struct pool {
    char **freed; /* A ring. A list through the slots would put addresses in freed bytes. */
    size_t room, oldest, waiting;
    char *chunk;
    uint32_t site, seed, slot_bytes, slots, used, chunks;
    enum kind kind;
};

static struct arena arenas[ARENAS] = {
    {.largest = 1 << 15, .chunk_bits = 18, .zone_chunks = MOST_ZONE_CHUNKS},
    {.largest = 1 << 22, .chunk_bits = 25, .zone_chunks = 1 << 12},
    {.largest = 1 << 28, .chunk_bits = 31, .zone_chunks = 1 << 7},
};
static bool is_serving, glibc_is_next = true;
static bool has_site_pools, has_site_frees; /* Which of the two a search goes by. */
static uint32_t *births, blocks_born;       /* For each 16 bytes of the first arena. */
static uint32_t sites_used;
static uintptr_t interpreter_code, interpreter_bytes;
static struct pool pools[POOLS];
static uint32_t pool_of_chunk[ARENAS][ZONES * MOST_ZONE_CHUNKS];

/* Every pool of one size class shares a lock. The last guards the table of sites. */
static struct {
    _Alignas(64) pthread_mutex_t mutex;
} locks[SIZE_CLASSES + 1];

/* Steps of 16 bytes up to 512, then eight steps for each doubling. */
static size_t class_of(size_t size) {
    if (size <= 512)
        return size ? (size + 15) / 16 : 1;
    size_t power = 63 - (size_t)__builtin_clzl(size - 1);
    return 25 + (power - 9) * 8 + ((size - 1) >> (power - 3));
}

static uint32_t bytes_of(size_t class) {
    return (uint32_t)(class <= 32 ? class * 16 : (9 + (class - 33) % 8) << (6 + (class - 33) / 8));
}

static void lock_all(void) {
    for (size_t index = SIZE_CLASSES + 1; index--;)
        pthread_mutex_lock(&locks[index].mutex);
}

static void unlock_all(void) {
    for (size_t index = 0; index <= SIZE_CLASSES; index++)
        pthread_mutex_unlock(&locks[index].mutex);
}

/* An executable built without PIE that takes a function's address gets a stub for it, which
 * `dlsym` finds first. That is no definition, and calls through it still reach us. */
bool reaches_shim(const char *name) {
    Dl_info found, own;
    const ElfW(Sym) *symbol;
    if (!dladdr1(dlsym(RTLD_DEFAULT, name), &found, (void **)&symbol, RTLD_DL_SYMENT))
        return false;
    return (symbol && symbol->st_shndx == SHN_UNDEF) ||
           (dladdr((void *)reaches_shim, &own) && found.dli_fbase == own.dli_fbase);
}

extern void *PyObject_Malloc(size_t) __attribute__((weak));

static int find_interpreter(struct dl_phdr_info *binary, size_t size, void *unused) {
    for (size_t index = 0; index < binary->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &binary->dlpi_phdr[index];
        uintptr_t start = binary->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)PyObject_Malloc - start < segment->p_memsz)
            interpreter_code = start, interpreter_bytes = segment->p_memsz;
    }
    return 0;
}

/* Under `ulimit -v`, or without overcommit, settle for less and leave the command most of it. */
static void reserve(struct arena *arena, size_t rank) {
    struct rlimit space, data;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    size_t share = (space.rlim_cur < data.rlim_cur ? space.rlim_cur : data.rlim_cur) / 4;
    if (arena != arenas && share != RLIM_INFINITY / 4)
        return;
    void *fixed_place = (void *)(((uintptr_t)1 << 44) + (rank << 41));
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    for (; arena->zone_chunks; arena->zone_chunks /= 2) {
        size_t bytes = ZONES * arena->zone_chunks << arena->chunk_bits;
        if (bytes > share)
            continue;
        arena->base = mmap(fixed_place, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
        if (arena->base != MAP_FAILED) {
            madvise(arena->base, bytes, MADV_NOHUGEPAGE);
            madvise(arena->base, bytes, MADV_DONTDUMP);
            arena->bytes = bytes;
            return;
        }
    }
}

/* An allocator in a shared library comes after us, as glibc's does, so we can stand in for it.
 * One in the executable comes first, and would be handed our blocks. */
bool start_heap(void) {
    glibc_is_next = (void *)NEXT(malloc) == (void *)__libc_malloc;
    bool is_private = !reaches_shim("malloc") || !reaches_shim("free");
    tally->private_allocators += is_private;
    has_site_pools = settings.by_site && settings.heap;
    has_site_frees = settings.by_site && settings.address_reuse;
    uint32_t seed = settings.by_site || settings.watched_family ? HELD : settings.heap;
    bool is_mirrored = seed % 2;
    for (size_t index = 0; index < ARENAS && !is_private && settings.own_allocator; index++)
        reserve(&arenas[index], is_mirrored ? ARENAS - 1 - index : index);
    if (!arenas[0].bytes)
        return false;
    for (size_t index = 0; index < SHARED_POOLS; index++) {
        pools[index].slot_bytes = bytes_of(index % SIZE_CLASSES);
        pools[index].kind = index / SIZE_CLASSES;
        pools[index].seed = seed;
    }
    if (PyObject_Malloc)
        dl_iterate_phdr(find_interpreter, NULL);
    if (settings.dates_blocks) {
        size_t bytes = arenas[0].bytes / ALIGNMENT * sizeof *births;
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
        births = memory == MAP_FAILED ? NULL : memory;
    }
    pthread_atfork(lock_all, unlock_all, unlock_all);
    return is_serving = true;
}

/* If sites took chunks in turn, one that came to allocate sooner or later would move all the rest,
 * and seem guilty of what they did. So the site alone says where to look for a free chunk. */
static uint64_t chunk_for_site(struct arena *arena, struct pool *pool) {
    static bool taken[ARENAS][MOST_ZONE_CHUNKS];
    uint64_t number = mix(mix(pool->site, pool->slot_bytes), pool->chunks++) % arena->zone_chunks;
    while (__atomic_test_and_set(&taken[arena - arenas][number], __ATOMIC_RELAXED))
        number = (number + 1) % arena->zone_chunks;
    return number;
}

static uint64_t next_chunk(struct arena *arena, struct pool *pool) {
    bool is_from_top = pool->kind == INTERPRETERS;
    size_t *taken = &arena->chunks_from_each_end[is_from_top];
    uint64_t number = __atomic_fetch_add(taken, 1, __ATOMIC_RELAXED);
    return is_from_top ? arena->zone_chunks - 1 - number : number;
}

static bool add_chunk(struct arena *arena, struct pool *pool) {
    size_t zone_chunks = arena->zone_chunks;
    if (__atomic_fetch_add(&arena->chunks_used, 1, __ATOMIC_RELAXED) >= zone_chunks) {
        tally->heap_exhausted = 1;
        return false;
    }
    uint64_t number = has_site_pools ? chunk_for_site(arena, pool) : next_chunk(arena, pool);
    size_t shift = 0;
    if (pool->seed == REVERSED) {
        number = ZONES * zone_chunks - 1 - number;
    } else if (pool->seed != HELD) {
        if (pool->kind != OVER_ALIGNED)
            shift = mix(pool->seed, number) % CHUNK_SLACK / ALIGNMENT * ALIGNMENT;
        uint64_t key = mix(pool->seed, 0);
        number = zone_chunks + (number * (key | 1) + (key >> 32)) % zone_chunks;
    }
    pool_of_chunk[arena - arenas][number] = (uint32_t)(pool - pools);
    pool->chunk = arena->base + (number << arena->chunk_bits) + shift;
    pool->slots = (((size_t)1 << arena->chunk_bits) - CHUNK_SLACK) / pool->slot_bytes;
    pool->used = 0;
    return true;
}

/* Shuffling stays within short runs of slots, so that neighbours still share cache and pages. */
static size_t next_slot(struct pool *pool) {
    size_t slot = pool->used++;
    if (pool->seed == REVERSED)
        return pool->slots - 1 - slot;
    size_t mask = pool->slot_bytes <= 1024 ? 31 : 3;
    if (pool->seed == HELD || (slot | mask) >= pool->slots)
        return slot;
    uint64_t key = mix((uintptr_t)pool->chunk + pool->seed, slot | mask);
    return (slot & ~mask) | ((slot * (key | 1) + (key >> 32)) & mask);
}

static struct pool *pool_of_site(struct pool *shared, size_t size) {
    static THREAD_LOCAL bool busy; /* The unwinder may allocate. */
    if (busy)
        return shared;
    busy = true;
    uint32_t site = site_of_callers(size <= 512 ? size : shared->slot_bytes);
    pthread_mutex_lock(&locks[SIZE_CLASSES].mutex);
    struct pool *pool = &pools[SHARED_POOLS + site % (POOLS - SHARED_POOLS)];
    while (pool->site && (pool->site != site || pool->slot_bytes != shared->slot_bytes ||
                          pool->kind != shared->kind))
        pool = pool + 1 < pools + POOLS ? pool + 1 : &pools[SHARED_POOLS];
    if (!pool->site && sites_used++ >= POOLS / 2) {
        pool = shared;
    } else if (!pool->site) {
        pool->site = site;
        pool->slot_bytes = shared->slot_bytes;
        pool->kind = shared->kind;
        pool->seed = visit_site(site) ? settings.heap : HELD;
    }
    pthread_mutex_unlock(&locks[SIZE_CLASSES].mutex);
    busy = false;
    return pool;
}

static char **freed_at(struct pool *pool, size_t index) {
    return &pool->freed[(pool->oldest + index) & (pool->room - 1)];
}

static char *reused_slot(struct pool *pool) {
    if (!settings.address_reuse || has_site_frees)
        return pool->waiting ? *freed_at(pool, --pool->waiting) : NULL;
    size_t delay = settings.address_reuse == REVERSED ? LONG_WAIT : settings.address_reuse * 13 % 61;
    if (pool->waiting <= 2 + (pool->slot_bytes > 4096 ? 0 : delay))
        return NULL;
    char *slot = *freed_at(pool, 0);
    pool->oldest++;
    pool->waiting--;
    return slot;
}

static void add_freed(struct pool *pool, char *slot) {
    if (pool->waiting == pool->room) {
        size_t room = pool->room ? 2 * pool->room : 16;
        char **larger = __libc_malloc(room * sizeof *larger);
        if (!larger)
            return;
        for (size_t index = 0; index < pool->waiting; index++)
            larger[index] = *freed_at(pool, index);
        __libc_free(pool->freed);
        pool->freed = larger;
        pool->room = room;
        pool->oldest = 0;
    }
    *freed_at(pool, pool->waiting++) = slot;
}

/* Each is odd, for a `bool` of which only the low bit is tested. */
static int pattern(void) {
    static const unsigned char patterns[] = {0xA5, 0x5B, 0xFF, 0x01};
    return settings.uninitialised ? patterns[(settings.uninitialised - 1) % 4] : 0;
}

/* Make it all zeros, and take no memory. */
static void return_pages(char *slot, size_t bytes) {
    size_t page = (size_t)getpagesize(), head = -(uintptr_t)slot % page, tail = (bytes - head) % page;
    memset(slot, 0, head);
    memset(slot + bytes - tail, 0, tail);
    if (madvise(slot + head, bytes - head - tail, MADV_DONTNEED))
        memset(slot, 0, bytes);
}

/* NULL if the block is not one for us to serve. */
static void *allocate(size_t size, size_t alignment, bool is_zeroed, void *caller) {
    if ((!is_serving && !(start() && is_serving)) || alignment & (alignment - 1) ||
        (size > alignment ? size : alignment) > arenas[ARENAS - 1].largest)
        return NULL;
    bool is_interpreters = (uintptr_t)caller - interpreter_code < interpreter_bytes;
    bool is_watching = settings.watched_family && !is_interpreters;
    void *watched = is_watching ? allocate_watched(size, alignment) : NULL;
    if (watched)
        return watched;
    bool is_aligned = alignment > ALIGNMENT;
    if (is_aligned)
        size = size <= alignment ? alignment : (size_t)1 << (64 - __builtin_clzl(size - 1));
    struct arena *arena = arenas;
    while (size > arena->largest)
        arena++;
    if (!arena->bytes || (is_aligned && (uintptr_t)arena->base % alignment))
        return NULL;
    size_t class = class_of(size);
    enum kind kind = is_aligned ? OVER_ALIGNED : is_interpreters ? INTERPRETERS : ORDINARY;
    struct pool *pool = &pools[kind * SIZE_CLASSES + class];
    if (has_site_pools && !is_interpreters)
        pool = pool_of_site(pool, size);
    pthread_mutex_lock(&locks[class].mutex);
    char *block = reused_slot(pool);
    bool is_dirty = block && pool->slot_bytes <= RETURNED;
    if (!block && (pool->used < pool->slots || add_chunk(arena, pool)))
        block = pool->chunk + next_slot(pool) * pool->slot_bytes;
    pthread_mutex_unlock(&locks[class].mutex);
    int filling = is_zeroed ? 0 : pattern();
    if (block && (is_dirty || filling))
        memset(block, filling, pool->slot_bytes < MOST_FILLED ? pool->slot_bytes : MOST_FILLED);
    if (block && births && arena == arenas)
        births[(block - arena->base) / ALIGNMENT] = ++blocks_born;
    if (!settings.threads) /* Threads on many processors would fight over this cache line. */
        tally->address_trace += mix((uintptr_t)block, ++tally->allocations);
    return block;
}

static struct pool *owner_of(void *block) {
    for (size_t index = 0; index < ARENAS; index++) {
        size_t offset = (uintptr_t)block - (uintptr_t)arenas[index].base;
        if (offset < arenas[index].bytes)
            return &pools[pool_of_chunk[index][offset >> arenas[index].chunk_bits]];
    }
    return NULL;
}

/* For hooks/fixed_lines: how many blocks came before the one that holds `address`, or else 0. */
EXPORT uint32_t samebytes_birth(uintptr_t address) {
    size_t offset = address - (uintptr_t)arenas[0].base;
    for (size_t back = 0; births && offset < arenas[0].bytes && back <= LONGEST_HEADER; back += ALIGNMENT) {
        if (back <= offset && births[(offset - back) / ALIGNMENT])
            return births[(offset - back) / ALIGNMENT];
    }
    return 0;
}

/* In a search by the sites that free, those in range give no address back. */
static bool is_kept_from_reuse(struct pool *pool) {
    static THREAD_LOCAL bool busy; /* The unwinder may free. */
    if (!has_site_frees || busy || pool->slot_bytes > 4096 || pool->kind == INTERPRETERS)
        return false;
    busy = true;
    bool is_kept = visit_site(site_of_callers(0));
    busy = false;
    return is_kept;
}

static void *malloc_for(size_t size, void *caller) {
    void *block = allocate(size, ALIGNMENT, false, caller);
    return block ? block : glibc_is_next ? __libc_malloc(size) : NEXT(malloc)(size);
}

EXPORT void *malloc(size_t size) { return malloc_for(size, __builtin_return_address(0)); }

EXPORT void free(void *block) {
    struct pool *pool = owner_of(block);
    if (!pool) {
        if (!is_watched(block))
            (glibc_is_next ? __libc_free : NEXT(free))(block);
        return;
    }
    if (is_kept_from_reuse(pool))
        return;
    if (pool->slot_bytes > RETURNED)
        return_pages(block, pool->slot_bytes);
    else if (settings.uninitialised)
        memset(block, pattern(), pool->slot_bytes);
    pthread_mutex_t *lock = &locks[class_of(pool->slot_bytes)].mutex;
    pthread_mutex_lock(lock);
    add_freed(pool, block);
    pthread_mutex_unlock(lock);
}

EXPORT void *calloc(size_t count, size_t size) {
    size_t bytes;
    bool is_too_large = __builtin_mul_overflow(count, size, &bytes);
    void *block = is_too_large ? NULL : allocate(bytes, ALIGNMENT, true, __builtin_return_address(0));
    return block ? block : glibc_is_next ? __libc_calloc(count, size) : NEXT(calloc)(count, size);
}

EXPORT void *realloc(void *block, size_t size) {
    struct pool *pool = owner_of(block);
    if (!block)
        return malloc_for(size, __builtin_return_address(0));
    if (!pool && !is_watched(block))
        return glibc_is_next ? __libc_realloc(block, size) : NEXT(realloc)(block, size);
    size_t room = pool ? pool->slot_bytes : watched_size(block);
    if (size <= room && size > room / 2)
        return block;
    void *moved = size ? malloc_for(size, __builtin_return_address(0)) : NULL;
    if (moved)
        memcpy(moved, block, size < room ? size : room);
    if (moved || !size)
        free(block);
    return moved;
}

/* glibc's calls realloc, but tcmalloc's and mimalloc's would take our block for their own. */
EXPORT void *reallocarray(void *block, size_t count, size_t size) {
    size_t bytes;
    return realloc(block, __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    void *block = allocate(size, alignment, false, NULL);
    return block ? block : NEXT(aligned_alloc)(alignment, size);
}

EXPORT void *memalign(size_t alignment, size_t size) {
    void *block = allocate(size, alignment, false, NULL);
    return block ? block : NEXT(memalign)(alignment, size);
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size) {
    void *block = alignment >= sizeof block ? allocate(size, alignment, false, NULL) : NULL;
    if (!block)
        return NEXT(posix_memalign)(result, alignment, size);
    *result = block;
    return 0;
}

EXPORT size_t malloc_usable_size(void *block) {
    struct pool *pool = owner_of(block);
    if (is_watched(block))
        return watched_size(block);
    return pool ? pool->slot_bytes : NEXT(malloc_usable_size)(block);
}
#endif
