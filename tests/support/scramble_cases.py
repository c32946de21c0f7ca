"""Respelling the order of a switch's cases. The default comes first, and stays there."""

from tests.support import editing


def shuffle_cases(module, generator):
    for op in module.walk():
        if op.name == "scf.index_switch":
            _shuffle_regions(op, generator)
        if op.name == "cf.switch" and op.properties.get("case_values", "").startswith("dense<["):
            _shuffle_successors(op, generator)


def _shuffled_together(generator, *lists):
    order = generator.sample(range(len(lists[0])), len(lists[0]))
    return [[each[n] for n in order] for each in lists]


def _shuffle_regions(op, generator):
    cases = editing.integers(op.properties["cases"])
    cases, op.regions[1:] = _shuffled_together(generator, cases, op.regions[1:])
    op.properties["cases"] = editing.array("i64", cases)


def _shuffle_successors(op, generator):
    text, groups = op.properties["case_values"], editing.operand_groups(op)
    cases = editing.integers(text)
    if len(set(cases)) == len(op.successors) - 1:
        shuffled = _shuffled_together(generator, cases, op.successors[1:], groups[2:])
        cases, op.successors[1:], groups[2:] = shuffled
        op.properties["case_values"] = f"dense<{cases}>{text.partition('>')[2]}"
        editing.set_operand_groups(op, groups)
