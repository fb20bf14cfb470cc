"""Pairs expectations with what was found, where the order does not count."""


def one_each(options: list[list[int]]) -> list[int] | None:
    """Gives each expectation one of its options for its own, or None if that cannot be done.

    A loose expectation takes no strict one's only option.
    """
    taken_by: dict[int, int] = {}

    def place(wanter: int, tried: set[int]) -> bool:
        for option in sorted(options[wanter], key=taken_by.__contains__):
            if option not in tried:
                tried.add(option)
                if option not in taken_by or place(taken_by[option], tried):
                    taken_by[option] = wanter
                    return True
        return False

    if all(place(wanter, set()) for wanter in range(len(options))):
        return sorted(taken_by, key=taken_by.__getitem__)
    return None
