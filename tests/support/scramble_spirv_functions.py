"""Respelling SPIR-V's functions: their order, copies, unused ones, and their parameters."""

from tests.support.spirv_listing import Function, Line

_ANNOTATIONS = ("OpName", "OpDecorate", "OpDecorateId", "OpDecorateString")


def scramble_functions(listing, generator):
    """A copy that no call is sent to is an unused function. An entry point's always is."""
    private = _private(listing)
    for function in list(listing.functions):
        if _is_self_contained(function, listing) and generator.random() < 0.4:
            copy = _add_copy(function, listing)
            for call in _calls_to(function, listing) if function in private else []:
                call.words[4] = generator.choice([function.id, copy.id])
    if generator.random() < 0.5:
        _add_empty_function(listing)
    declarations = [each for each in listing.functions if not each.blocks]
    definitions = [each for each in listing.functions if each.blocks]
    listing.functions = declarations + generator.sample(definitions, len(definitions))


def scramble_parameters(listing, generator):
    for function in _private(listing):
        calls = _calls_to(function, listing)
        parameters = [line for line in function.header if line.opcode == "OpFunctionParameter"]
        function.header = [line for line in function.header if line not in parameters]
        while generator.random() < 0.3:
            parameters.append(Line(f"{listing.fresh()} = OpFunctionParameter {listing.uint()}"))
            for call in calls:
                call.words.append(listing.constant(generator.randrange(4)))
        order = generator.sample(range(len(parameters)), len(parameters))
        function.header += [parameters[n] for n in order]
        for call in calls:
            call.words[5:] = [call.words[5 + n] for n in order]
        words = function.definition.words
        types = [words[3], *(parameters[n].words[3] for n in order)]
        words[-1] = listing.declared(f"OpTypeFunction {' '.join(types)}")


def _calls_to(function, listing):
    calls = [line for each in listing.functions for line in each.code()]
    return [
        each for each in calls if each.opcode == "OpFunctionCall" and each.words[4] == function.id
    ]


def _is_self_contained(function, listing):
    """Whether it has a body, no linkage and no debug information that describes it."""
    ids = {line.result for line in function.lines()}
    extensions = {
        line.result
        for line in listing.head
        if line.opcode == "OpExtInstImport" and "DebugInfo" in line.words[3]
    }
    mentions = [line for line in listing.head + listing.tail if ids.intersection(line.uses)]
    expected = (*_ANNOTATIONS, "OpEntryPoint", "OpExecutionMode", "OpExecutionModeId")
    return (
        bool(function.blocks)
        and all(
            each.opcode in expected and "LinkageAttributes" not in each.words for each in mentions
        )
        and not any(extensions.intersection(line.uses) for line in function.code())
    )


def _private(listing):
    """The functions that are only ever called."""
    harmless = (*_ANNOTATIONS, "OpFunctionCall")
    others = [line for line in listing.head + listing.code() if line.opcode not in harmless]
    named = {id for line in others for id in line.uses}
    return [
        each
        for each in listing.functions
        if each.id not in named and _is_self_contained(each, listing)
    ]


def _add_copy(function, listing):
    ids = {line.result: listing.fresh() for line in function.lines() if line.result}
    for line in list(listing.head):
        if line.opcode in _ANNOTATIONS and line.uses[0] in ids:
            listing.head.insert(listing.head.index(line), line.renamed(ids))
    listing.functions.append(Function([line.renamed(ids) for line in function.lines()]))
    return listing.functions[-1]


def _add_empty_function(listing):
    void = listing.declared("OpTypeVoid")
    type = listing.declared(f"OpTypeFunction {void}")
    texts = [f"{listing.fresh()} = OpFunction {void} None {type}", f"{listing.fresh()} = OpLabel"]
    listing.functions.append(Function([Line(each) for each in [*texts, "OpReturn"]]))
