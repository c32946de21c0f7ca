"""Respelling the order of the cases of each SPIR-V switch in which none falls through."""


def shuffle_cases(listing, generator):
    for function in listing.functions:
        for header, block in list(function.blocks.items()):
            if block[-1].opcode == "OpSwitch":
                _shuffle(function, header, generator)


def _shuffle(function, header, generator):
    block = function.blocks[header]
    merge = next(line.words[1] for line in block if line.opcode == "OpSelectionMerge")
    targets = [each for each in function.successors(header) if each != merge]
    reached = [function.reachable_from(each, avoiding=[header, merge]) for each in targets]
    if any(len(each.intersection(targets)) != 1 for each in reached):
        return
    words = block[-1].words
    pairs = [words[n : n + 2] for n in range(3, len(words), 2)]
    words[3:] = [word for pair in generator.sample(pairs, len(pairs)) for word in pair]

    # Where the cases' blocks are all that lie between the header and the merge, they move too.
    labels = list(function.blocks)
    start, end = labels.index(header) + 1, labels.index(merge)
    cases = [[label for label in labels[start:end] if label in each] for each in reached]
    moved = [label for each in generator.sample(cases, len(cases)) for label in each]
    if sorted(moved) == sorted(labels[start:end]):
        labels[start:end] = moved
        function.blocks = {label: function.blocks[label] for label in labels}
