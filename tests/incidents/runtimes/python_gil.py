"""A busy thread beside four that serve."""


def stage(on):
    program = on.shop("python", "gil")
    return (program.pid, "lock",
            r"^[45] threads .* for the GIL, held by indexer \(tid \d+\).* in score_document")
