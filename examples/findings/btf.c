struct apple { int a; };
struct pear { int p; };
struct plum { int q; };
struct basket { struct apple *a; struct pear *p; struct plum *q; } basket;
