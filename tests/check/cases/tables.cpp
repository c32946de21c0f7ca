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

int main(int, char **arguments) {
    std::vector<Op *> ops;
    for (int number = 0; number < 12; number++)
        ops.push_back(parse(number));
    if (!strcmp(arguments[1], "order")) {
        printf("total %d\n", total({ops.begin(), ops.end()}));
        emit({ops.begin(), ops.begin() + 2});
    } else {
        std::map<Op *, int> constants = {{ops[0], 7}};
        erase(ops[0]);
        printf("is constant: %zu\n", constants.count(parse(0)));
    }
}
