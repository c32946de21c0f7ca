// A compiler whose tables are keyed by addresses.
#include <cstdio>
#include <cstring>
#include <map>
#include <set>
#include <unordered_set>
#include <vector>

#define APART __attribute__((noinline))

struct Op {
    int number;
};

APART Op *parse(int number) { return new Op{number}; }
APART void erase(Op *op) {
    delete op;
    asm volatile(""); // Or that would be a jump, and leave no frame.
}
APART void print(const Op *op) { printf("op %d\n", op->number); }

APART int total(const std::unordered_set<Op *> &ops) {
    int sum = 0;
    for (Op *op : ops)
        sum += op->number;
    return sum;
}

APART void emit(const std::set<Op *> &ops) {
    for (Op *op : ops)
        if (op->number < 2) print(op); // Guilty.
}

// The address is only a part of each key, and the loop never looks at the op.
APART void emit_uses(const Op *op) {
    std::map<size_t, int> uses;
    for (int use = 0; use < 6; use++)
        uses[((size_t)op + *(volatile int *)&op->number + use) * 0x9E3779B97F4A7C15 * (2 * use + 1)] = use;
    for (auto [hash, use] : uses)
        printf("use %d\n", use);
}

APART void complain(const std::unordered_set<Op *> &ops) {
    for (Op *op : ops)
        fprintf(stderr, "op %d is unused\n", op->number);
}

int main(int, char **arguments) {
    std::vector<Op *> ops;
    for (int number = 0; number < 12; number++)
        ops.push_back(parse(number));
    if (!strcmp(arguments[1], "order")) {
        printf("total %d\n", total({ops.begin(), ops.end()}));
        emit({ops.begin(), ops.begin() + 2});
    } else if (!strcmp(arguments[1], "hashed")) {
        emit_uses(ops[0]);
    } else if (!strcmp(arguments[1], "twice")) {
        std::unordered_set<Op *> unused(ops.begin(), ops.end());
        printf("total %d\n", total(unused));
        complain(unused);
    } else {
        std::map<Op *, int> constants = {{ops[0], 7}};
        erase(ops[0]);
        printf("is constant: %zu\n", constants.count(parse(0)));
    }
}
