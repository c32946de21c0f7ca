// A "compiler" that lets one thing into its output, which its argument names.
#include <chrono>
#include <clocale>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dirent.h>
#include <fstream>
#include <ftw.h>
#include <glob.h>
#include <map>
#include <pwd.h>
#include <random>
#include <sched.h>
#include <string>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

struct Header {
    char tag;
    long words[3];
};

static void print(long number) { printf("%ld\n", number); }

static void compare_blocks(size_t bytes, size_t alignment) {
    char *first = (char *)aligned_alloc(alignment, bytes);
    char *second = (char *)aligned_alloc(alignment, bytes);
    if (((size_t)first | (size_t)second) % alignment)
        abort();
    print(first < second);
}

static void leave_pointers() {
    void *volatile slots[64];
    for (auto &slot : slots)
        slot = (void *)slots;
}

static void write_from_stack() {
    Header headers[8];
    headers[0].tag = 1;
    fwrite(headers, sizeof headers, 1, stdout);
}

static int visit(const char *path, const struct stat *, int, FTW *) { return puts(path) < 0; }

static const std::map<std::string, void (*)()> LEAKS = {
    {"new-bytes", [] { print((new Header)->words[1]); }},
    {"new-large-block", [] { print(((char *)malloc(3 << 20))[2 << 20]); }},
    {"freed-bytes",
     [] {
         Header *header = new Header{1, {2, 3, 4}};
         delete header;
         print(header->tag + header->words[2]);
     }},
    {"stack-bytes", [] { leave_pointers(), write_from_stack(); }},
    {"reused-address",
     [] {
         Header *old = new Header;
         size_t key = (size_t)old;
         delete old;
         print(key == (size_t) new Header);
     }},
    {"large-blocks", [] { compare_blocks(40 << 10, 16); }},
    {"huge-blocks", [] { compare_blocks(20 << 20, 16); }},
    {"aligned-blocks", [] { compare_blocks(1 << 16, 1 << 16); }},
    {"getrandom",
     [] {
         long word;
         print(getrandom(&word, sizeof word, 0) + word);
     }},
    {"one-random-bit", [] { print(std::random_device{}() & 1); }},
    {"thread-id", [] { print(syscall(SYS_gettid)); }},
    {"urandom", [] { print(std::ifstream("/dev/urandom").get()); }},
    {"temporary-name",
     [] {
         char name[] = "partXXXXXX";
         close(mkstemp(name)), puts(name), unlink(name);
     }},
    {"getcwd", [] { puts(getcwd(nullptr, 0)); }},
    {"realpath", [] { puts(realpath("in", nullptr)); }},
    {"tmpdir", [] { puts(getenv("TMPDIR")); }},
    {"host",
     [] {
         char name[256];
         gethostname(name, sizeof name), puts(name);
     }},
    {"user", [] { puts(getpwuid(getuid())->pw_name); }},
    {"home", [] { puts(getenv("HOME")); }},
    {"locale", [] { setlocale(LC_ALL, ""), print(MB_CUR_MAX); }},
    {"time-zone",
     [] {
         time_t day = 86400;
         print(localtime(&day)->tm_hour);
     }},
    {"umask", [] { print(umask(0)); }},
    {"timestamps",
     [] {
         struct stat status;
         stat("in/a", &status), print(status.st_mtime);
     }},
    {"scandir",
     [] {
         dirent **entries;
         for (int index = scandir("in", &entries, nullptr, nullptr); index--;)
             puts(entries[index]->d_name);
     }},
    {"sorted-listings",
     [] {
         dirent **entries;
         glob_t found;
         scandir("in", &entries, nullptr, alphasort), puts(entries[2]->d_name);
         glob("in/*", 0, nullptr, &found), puts(found.gl_pathv[0]);
     }},
    {"glob",
     [] {
         glob_t found;
         glob("in/*", GLOB_NOSORT, nullptr, &found), puts(found.gl_pathv[0]);
     }},
    {"nftw", [] { nftw("in", visit, 4, 0); }},
    {"nftw-removal",
     [] {
         system("mkdir -p $TMPDIR/t/a/b $TMPDIR/t/a-b && touch $TMPDIR/t/a/b/c $TMPDIR/t/d");
         auto erase = [](const char *path, const struct stat *, int, FTW *) { return remove(path); };
         print(nftw((std::string(getenv("TMPDIR")) + "/t").c_str(), erase, 4, FTW_DEPTH));
     }},
    {"processors", [] { print(std::thread::hardware_concurrency()); }},
    {"affinity",
     [] {
         cpu_set_t set;
         sched_getaffinity(0, sizeof set, &set), print(CPU_COUNT(&set));
     }},
    {"time-budget",
     [] {
         auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
         int rounds = 0;
         while (rounds < 50 && std::chrono::steady_clock::now() < deadline)
             rounds++;
         print(rounds);
     }},
};

int main(int, char **arguments) { LEAKS.at(arguments[1])(); }
