/* An allocator whose order of addresses we choose.
 *
 * A pool serves one size, from chunks of one large reservation. Held, chunks and the slots in
 * them are handed out upwards. Reversed, the heap is the mirror image of that, so every comparison
 * of two pointers flips. Freed slots are reused, last in first out, whatever the seed.
 *
 * To find which objects matter, each (call stack, size) gets a pool of its own. Moving one pool
 * then moves no object of another. Large and over-aligned blocks stay with glibc.
 */
#include "shim.h"
#ifdef SHIM_SUPPORTED
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum {
    ALIGNMENT = 16,
    LARGEST = 32 * 1024,
    SIZE_CLASSES = 81,
    CHUNK_BYTES = 256 * 1024,
    CHUNK_SLACK = 4096, /* Room to shift a chunk's slots, which varies an address's low bits. */
    ZONE_CHUNKS = 1 << 18,
    CHUNKS = 3 * ZONE_CHUNKS, /* A zone each for held, shuffled and reversed pools. */
    POOLS = 1 << 18,
};

struct pool {
    void *freed;
    char *chunk;
    uint32_t site, seed, slot_bytes, slots, used;
};

static char *heap;
static size_t heap_bytes; /* 0 while we stand aside. */
static bool glibc_is_next = true;
static uint32_t chunks_used, sites_used;
static struct pool pools[POOLS];
static uint32_t pool_of_chunk[CHUNKS];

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

static bool is_ours(void *function) {
    Dl_info found, own;
    return dladdr(function, &found) && dladdr((void *)is_ours, &own) &&
           found.dli_fbase == own.dli_fbase;
}

/* A program with an allocator of its own mixes it with malloc and free, so we must not. */
void start_heap(void) {
    glibc_is_next = (void *)NEXT(malloc) == (void *)__libc_malloc;
    bool is_private = !glibc_is_next || !is_ours(dlsym(RTLD_DEFAULT, "free"));
    tally->private_allocators += is_private;
    if (is_private || !settings.own_allocator)
        return;
    size_t bytes = (size_t)CHUNKS * CHUNK_BYTES;
    void *fixed_place = (void *)((uintptr_t)1 << 44);
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    heap = mmap(fixed_place, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (heap == MAP_FAILED)
        return;
    madvise(heap, bytes, MADV_NOHUGEPAGE);
    madvise(heap, bytes, MADV_DONTDUMP);
    for (size_t class = 1; class < SIZE_CLASSES; class++) {
        pools[class].slot_bytes = bytes_of(class);
        pools[class].seed = settings.by_site ? HELD : settings.heap;
    }
    pthread_atfork(lock_all, unlock_all, unlock_all);
    heap_bytes = bytes;
}

static bool add_chunk(struct pool *pool) {
    uint64_t number = __atomic_fetch_add(&chunks_used, 1, __ATOMIC_RELAXED);
    if (number >= ZONE_CHUNKS) {
        chunks_used = ZONE_CHUNKS;
        return false;
    }
    size_t shift = 0;
    if (pool->seed == REVERSED) {
        number = CHUNKS - 1 - number;
    } else if (pool->seed != HELD) {
        shift = mix(pool->seed, number) % CHUNK_SLACK / ALIGNMENT * ALIGNMENT;
        uint64_t key = mix(pool->seed, 0);
        number = ZONE_CHUNKS + (number * (key | 1) + (key >> 32)) % ZONE_CHUNKS;
    }
    pool_of_chunk[number] = (uint32_t)(pool - pools);
    pool->chunk = heap + number * CHUNK_BYTES + shift;
    pool->slots = (CHUNK_BYTES - CHUNK_SLACK) / pool->slot_bytes;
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

static struct pool *pool_of_site(size_t class, size_t size) {
    static THREAD_LOCAL bool busy; /* The unwinder may allocate. */
    if (busy)
        return &pools[class];
    busy = true;
    uint32_t site = site_of_callers(size <= 512 ? size : bytes_of(class));
    pthread_mutex_lock(&locks[SIZE_CLASSES].mutex);
    size_t index = SIZE_CLASSES + site % (POOLS - SIZE_CLASSES);
    while (pools[index].site &&
           (pools[index].site != site || pools[index].slot_bytes != bytes_of(class)))
        index = index + 1 < POOLS ? index + 1 : SIZE_CLASSES;
    if (!pools[index].site && sites_used++ >= POOLS / 2) {
        index = class;
    } else if (!pools[index].site) {
        pools[index].site = site;
        pools[index].slot_bytes = bytes_of(class);
        pools[index].seed = visit_site(site) ? settings.heap : HELD;
    }
    pthread_mutex_unlock(&locks[SIZE_CLASSES].mutex);
    busy = false;
    return &pools[index];
}

/* NULL if the block is not one for us to serve. */
static void *allocate(size_t size) {
    if ((!heap_bytes && !(start() && heap_bytes)) || size > LARGEST)
        return NULL;
    size_t class = class_of(size);
    struct pool *pool = settings.by_site && settings.heap ? pool_of_site(class, size) : &pools[class];
    pthread_mutex_lock(&locks[class].mutex);
    void *block = pool->freed;
    if (block)
        pool->freed = *(void **)block;
    else if (pool->used < pool->slots || add_chunk(pool))
        block = pool->chunk + next_slot(pool) * pool->slot_bytes;
    pthread_mutex_unlock(&locks[class].mutex);
    if (!settings.threads) /* Threads on many processors would fight over this cache line. */
        tally->address_trace += mix((uintptr_t)block, ++tally->allocations);
    return block;
}

static struct pool *owner_of(void *block) {
    size_t offset = (uintptr_t)block - (uintptr_t)heap;
    return offset < heap_bytes ? &pools[pool_of_chunk[offset / CHUNK_BYTES]] : NULL;
}

EXPORT void *malloc(size_t size) {
    void *block = allocate(size);
    return block ? block : glibc_is_next ? __libc_malloc(size) : NEXT(malloc)(size);
}

EXPORT void free(void *block) {
    struct pool *pool = owner_of(block);
    if (!pool) {
        (glibc_is_next ? __libc_free : NEXT(free))(block);
        return;
    }
    pthread_mutex_t *lock = &locks[class_of(pool->slot_bytes)].mutex;
    pthread_mutex_lock(lock);
    *(void **)block = pool->freed;
    pool->freed = block;
    pthread_mutex_unlock(lock);
}

EXPORT void *calloc(size_t count, size_t size) {
    size_t bytes;
    void *block = __builtin_mul_overflow(count, size, &bytes) ? NULL : allocate(bytes);
    if (block)
        return memset(block, 0, bytes);
    return glibc_is_next ? __libc_calloc(count, size) : NEXT(calloc)(count, size);
}

EXPORT void *realloc(void *block, size_t size) {
    struct pool *pool = owner_of(block);
    if (!block)
        return malloc(size);
    if (!pool)
        return glibc_is_next ? __libc_realloc(block, size) : NEXT(realloc)(block, size);
    if (size <= pool->slot_bytes && size > pool->slot_bytes / 2)
        return block;
    void *moved = size ? malloc(size) : NULL;
    if (moved)
        memcpy(moved, block, size < pool->slot_bytes ? size : pool->slot_bytes);
    if (moved || !size)
        free(block);
    return moved;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    void *block = alignment <= ALIGNMENT ? allocate(size) : NULL;
    return block ? block : NEXT(aligned_alloc)(alignment, size);
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size) {
    void *block = alignment == 8 || alignment == ALIGNMENT ? allocate(size) : NULL;
    if (!block)
        return NEXT(posix_memalign)(result, alignment, size);
    *result = block;
    return 0;
}

EXPORT size_t malloc_usable_size(void *block) {
    struct pool *pool = owner_of(block);
    return pool ? pool->slot_bytes : NEXT(malloc_usable_size)(block);
}
#endif
